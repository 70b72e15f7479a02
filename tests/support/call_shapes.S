// The code of calls/calls_test.cc. Each function is at the file offset beside its name.
.macro function name, offset
  .org \offset - 0x1000
  .globl \name
  .type \name, %function
\name:
.endm

function Outer, 0x1000
  bl Middle
  bl Tail
  ret
function Middle, 0x1010
  bl Leaf
  ret
function Tail, 0x1020
  b Leaf
function Leaf, 0x1030
  ret
