/* Moves the table of symbols among the writable data, so that start.c can withdraw a name. */
SECTIONS { .dynsym : { *(.dynsym) } } INSERT AFTER .data;
