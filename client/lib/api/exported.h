/* perfcount.h, for the library's own files. All that it does not declare is hidden. */
#pragma once

#pragma GCC visibility push(default)
#include "client/lib/api/perfcount.h"
#pragma GCC visibility pop
