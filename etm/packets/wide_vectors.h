#pragma once

namespace etmprof {

#ifdef __x86_64__
[[gnu::target("avx2,bmi,bmi2")]] auto WithAvx2(auto work) { return work(); }
#endif

// Calls a lambda that is marked always_inline, compiled for the best of what this CPU has. Every
// AArch64 CPU has NEON, but a program for x86-64 cannot count on AVX2.
auto WithWideVectors(auto work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return WithAvx2(work);
#endif
  return work();
}

}  // namespace etmprof
