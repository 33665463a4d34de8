ENTRY(reset_handler)
SECTIONS
{
  .text : { *(.vectors) *(.text*) } > FLASH
  .data : { *(.data*) } > RAM AT > FLASH
  .bss : { *(.bss*) } > RAM
}
