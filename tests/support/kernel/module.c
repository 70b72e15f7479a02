// Stands in for a module, with calls between its text sections and into the kernel.
#ifdef THROUGH_PLT
#define checksum veneer
#endif
int checksum(int n);

__attribute__((noinline, section(".text.unlikely"))) int driver_rare(int n) {
  volatile int copy = n;
  return copy + 1;
}

int driver_poll(int n) {
  volatile int sum = 0;
  for (int i = 0; i < n; ++i) {
    if (i == 4) sum += driver_rare(i);
    sum += i;
  }
  return sum + checksum(3);
}

__attribute__((section(".modinfo"), used)) static const char info[] = "name=driver";
