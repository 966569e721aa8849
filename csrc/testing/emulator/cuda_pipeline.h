// Asynchronous copies spoil their target when they are issued and arrive only when they are waited for.
#pragma once

#include <cstddef>

void __pipeline_memcpy_async(void* shared, const void* global, size_t bytes);
void __pipeline_commit();
void __pipeline_wait_prior(size_t pending_batches);
