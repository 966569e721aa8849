#pragma once

#include "float16.h"

using __half = wptfast::test::Half;
