// Part of the module. Cortex-A53 can get an ADRP at the end of a page wrong (erratum 843419), so
// reloc_insn_adrp() in arch/arm64/kernel/module.c moves it to a veneer among the PLT's entries.
  .text
  .skip 0xff4
  .globl erratum, behind_erratum
  .type erratum, %function
erratum:
  nop
#ifdef PATCHED
  b erratum_veneer
#else
  adrp x9, checksum
#endif
behind_erratum:
  ret

#ifdef PATCHED
  .section .veneer, "ax"
erratum_veneer:
  movn x9, 0
  movk x9, 0, lsl 16
  b behind_erratum
#endif
