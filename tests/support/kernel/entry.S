// Exception handlers. QEMU runs them as plain functions, so there they end in `ret`.
#ifdef IN_QEMU
#define RETURN ret
#else
#define RETURN eret
#endif

  .text
.macro handler name, body
  .globl \name
  .type \name, %function
\name:
  stp x29, x30, [sp, -16]!
  bl \body
  isb
  ldp x29, x30, [sp], 16
  RETURN
  .size \name, . - \name
.endm

  handler el0_svc, do_syscall
  handler el1_irq, do_irq

// A patch that no table lists, as a kprobe's is: a `nop` in the file, and a branch in memory.
  .globl keyed
  .type keyed, %function
keyed:
#ifdef PATCHED
  b 1f
#else
  nop
#endif
  add w0, w0, 1
1:
  ret
  .size keyed, . - keyed
