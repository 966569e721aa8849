#pragma once

#include "float16.h"

using __nv_bfloat16 = wptfast::test::Bfloat16;
