#pragma once

/* A symbol of C++ or Rust as its source spells it, and any other as it is. The caller frees it. */
char *demangle(const char *symbol);
