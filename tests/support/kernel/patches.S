// One function for each way in which Linux changes its own code. The file has them as the compiler
// left them, and PATCHED gives what the kernel writes. The tables follow ALTINSTR_ENTRY in
// arch/arm64/include/asm/alternative-macros.h, and arch/arm64/include/asm/jump_label.h.
.macro function name
  .globl \name
  .type \name, %function
\name:
.endm

// Stands for one instruction.
.macro site before:req, after:req
#ifdef PATCHED
  \after
#else
  \before
#endif
.endm

.macro alt_instr site, source, feature, size, source_size
  .pushsection .altinstructions, "a"
  .word \site - ., \source - .
  .hword \feature
  .byte \size, \source_size
#ifdef UNKNOWN_LAYOUT
  .hword 0
#endif
  .popsection
.endm

.macro jump_entry site, target, key
  .pushsection __jump_table, "aw"
  .long \site - ., \target - .
  .quad \key - .
  .popsection
.endm

  .text
  .balign 8
keys:
  .quad 0, 0

// The replacement has a loop, whose branch moves with it.
function alternative
  mov w9, 3
1:
  site "nop", "subs w9, w9, 1"
  site "nop", "b.ne 1b"
  ret
2:
  subs w9, w9, 1
  b.ne 2b
  alt_instr 1b, 2b, 7, 8, 8

// As alternative_has_cap_likely(), which gives the choice of LSE atomics.
function callback
1:
  site "b 2f", "nop"
  add w0, w0, 1
  ret
2:
  add w0, w0, 2
  ret
function alt_cb_patch_nops
  ret
  alt_instr 1b, alt_cb_patch_nops, 0x8009, 4, 0

function static_key
1:
  site "nop", "b 2f"
  add w0, w0, 1
2:
  ret
  jump_entry 1b, 2b, keys

// Both ways take two branches, so the trace of this function alone cannot tell them apart.
function either_way
  add w0, w0, 1
1:
  site "nop", "b 2f"
  b 3f
2:
  ret
3:
  ret
  jump_entry 1b, 2b, keys + 8

// Shows the same key in a path of its own, and then runs either_way.
function told_elsewhere
  adr x9, either_way
1:
  site "nop", "b 2f"
  add w0, w0, 1
2:
  br x9
  jump_entry 1b, 2b, keys + 8

// As -fpatchable-function-entry=2, and entry-ftrace.S.
function traced
  site "nop", "mov x9, x30"
  site "nop", "bl ftrace_caller"
  add w0, w0, 1
  ret
function ftrace_caller
  mov x10, x30
  .globl ftrace_call
ftrace_call:
  site "bl ftrace_stub", "bl function_trace_call"
  mov x30, x9
  ret x10
function ftrace_stub
  ret
function function_trace_call
  cbz xzr, 1f
  nop
1:
  ret

// KPTI runs it at a second address.
  .balign 4096
  .globl __entry_tramp_text_start, __entry_tramp_text_end
__entry_tramp_text_start:
function trampoline
  mov w9, 2
1:
  subs w9, w9, 1
  b.ne 1b
  ret
  .balign 4096
__entry_tramp_text_end:
  nop
