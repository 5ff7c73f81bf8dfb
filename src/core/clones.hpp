// On x86, compiles a function and all that it calls once more for AVX2. The loader picks one.
#pragma once

#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define MM_CLONED [[gnu::flatten, gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define MM_CLONED
#endif
