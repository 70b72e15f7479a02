// Stands in for a kernel. It has no data, so it runs at any address.
typedef int Hook(int);

__attribute__((noinline)) int checksum(int n) {
  volatile int sum = 0;
  for (int i = 0; i < n; ++i) {
    if (i % 3) sum += i;
  }
  return sum;
}

int do_syscall(Hook* driver, Hook* key) { return checksum(7) + driver(6) + key(1); }

int do_irq(void) { return checksum(2) + 1; }
