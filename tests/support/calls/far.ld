/* Puts one section out of a branch's reach, with no hole in the program. */
SECTIONS {
  .gap (NOLOAD) : { . += 129M; }
  .far ALIGN(64K) : { *(.far) }
} INSERT AFTER .bss;
