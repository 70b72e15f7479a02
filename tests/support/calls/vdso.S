// As in Linux's vDSO, signal handlers return past a NOP that is there for unwinders.
  .text
  nop
  .globl __kernel_rt_sigreturn
  .type __kernel_rt_sigreturn, %function
__kernel_rt_sigreturn:
  mov x8, 139
  svc 0
  .size __kernel_rt_sigreturn, . - __kernel_rt_sigreturn
