#pragma once

// Has a function compiled twice, for any x86-64 processor and for those with AVX2 and BMI2. The loader picks one.
// GCC inlines nothing into a copy once it is made, so all that the function calls is inlined first.
// Other compilers and the sanitizers get the first alone, which keeps that under test.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define WEIR_MULTIVERSION [[gnu::target_clones("arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define WEIR_MULTIVERSION
#endif
