// Built twice, with different code at one address.
__attribute__((noinline)) static int step(int n) { return n % ROUNDS ? n * 3 : n + ROUNDS; }

int MAIN(void) {
  volatile int sum = 0;
  for (int i = 0; i < ROUNDS; ++i) {
    if (ROUNDS == 5 && i % 2) sum += step(sum);
    sum += step(i);
#ifdef IN_QEMU
    __asm__ volatile("nop");
#else
    __asm__ volatile("svc 0");
#endif
  }
  return sum;
}
