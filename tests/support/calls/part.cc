// A library of the program in calls.cc.
volatile int part_sink;

[[gnu::always_inline]] inline void Relay(void (*back)(int), int i) {
  back(i);
  part_sink = i;
}

void VisitPart(void (*back)(int)) {
  for (int i = 0; i < 5; ++i) Relay(back, i);
}
