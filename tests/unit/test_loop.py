"""How the address of an access comes about, from the machine code of its loop."""

import subprocess

import pytest

X86_64, ARM64 = 62, 183
TARGETS = {X86_64: "x86_64-linux-gnu", ARM64: "aarch64-linux-gnu"}

# The access is the instruction after "@". A loop starts at 1.
LOOPS = [
    (X86_64, "1: @add (%rdi),%eax; add $200,%rdi; cmp %rsi,%rdi; jne 1b", "stepped 200"),
    (X86_64, "1: @add (%rdi,%rcx,8),%eax; dec %rcx; jnz 1b", "stepped 8"),
    (X86_64, "1: @add (%rdi),%eax; add %rdx,%rdi; dec %ecx; jnz 1b", "stepped 0"),
    (X86_64, "1: mov %rcx,%rax; imul %rsi,%rax; @add (%rdi,%rax,4),%edx; dec %rcx; jnz 1b",
     "computed 0"),
    (X86_64, "1: add $4160,%rax; and %rsi,%rax; @add (%rdi,%rax),%edx; dec %rcx; jnz 1b",
     "computed 0 wraps"),
    (X86_64, "push %rbp; mov %rsp,%rbp; 1: mov -8(%rbp),%rax; @mov 8(%rax),%edx;"
             "mov -8(%rbp),%rax; mov (%rax),%rax; mov %rax,-8(%rbp); test %rax,%rax; jnz 1b",
     "linked 0 pointer"),
    (X86_64, "1: @mov (%rdi,%rax,4),%eax; test %eax,%eax; jnz 1b", "linked 0"),
    (X86_64, "1: @cmp (%rdi),%esi; mov 8(%rdi),%rax; cmovl 16(%rdi),%rax; mov %rax,%rdi;"
             "test %rdi,%rdi; jnz 1b", "linked 0 pointer wraps"),
    (X86_64, "1: movzbl (%rsi),%edx; inc %rsi; shl $8,%eax; add %edx,%eax;"
             "@mov (%rdi,%rax,4),%eax; dec %ecx; jnz 1b", "chained 0"),
    (X86_64, "1: imul %rsi,%rax; shr $40,%rax; @xor (%rdi,%rax,8),%rax; dec %ecx; jnz 1b",
     "chained 0 wraps"),
    (X86_64, "1: mov (%rsi),%edx; add $4,%rsi; @add (%rdi,%rdx,4),%eax; dec %ecx; jnz 1b",
     "computed 0"),
    (X86_64, "1: mov (%rbx),%rdi; add $8,%rbx; @mov (%rdi),%edi; prefetcht0 64(%rbx); call *%r12;"
             "dec %r13; jnz 1b", "computed 0 pointer calls prefetches"),
    (X86_64, "1: @mov (%rdi),%ecx; 2: dec %ecx; jnz 2b; add $64,%rdi; dec %esi; jnz 1b",
     "stepped 64 nests"),
    (X86_64, "1: movzbl (%rsi),%edx; inc %rsi; mov (%r8,%rdx,4),%eax; @mov (%rdi,%rax),%eax;"
             "mov %eax,(%r8,%r9,4); dec %ecx; jnz 1b", "unknown 0"),
    (X86_64, "1: @cmp (%rdi),%eax; jl 2f; mov 8(%rdi),%rdi; nop; nop; jmp 1b; 2: inc %eax; jmp 1b",
     "unknown 0"),
    (X86_64, "imul %rdx,%rsi; shr $40,%rsi; @mov (%rdi,%rsi,8),%rax", "computed 0"),
    (X86_64, "@mov 8(%rdi),%rax", "unknown 0"),
    (ARM64, "1: @ldr w2,[x0],#200; add w3,w3,w2; cmp x0,x1; b.ne 1b", "stepped 200"),
    (ARM64, "1: @ldr x1,[x0,#8]; ldr x0,[x0]; cbnz x0,1b", "linked 0 pointer"),
    (ARM64, "1: mul x2,x2,x3; lsr x4,x2,#40; @ldr x4,[x0,x4,lsl #3]; eor x2,x2,x4;"
            "prfm pldl1keep,[x5]; subs x1,x1,#1; b.ne 1b", "chained 0 wraps prefetches"),
]


def assemble(machine, source, directory):
    """The code's bytes, and the offset of the access."""
    text = f"0: {source}; ret; .long 9b - 0b".replace("@", "9: ")
    subprocess.run(["clang", "-target", TARGETS[machine], "-c", "-x", "assembler", "-", "-o",
                    directory / "loop.o"], input=text.replace(";", "\n") + "\n", text=True,
                   check=True)
    dump = subprocess.check_output(["readelf", "-x", ".text", directory / "loop.o"], text=True)
    code = bytes.fromhex("".join(line[13:48] for line in dump.splitlines() if "0x" in line[:4]))
    return code[:-4], int.from_bytes(code[-4:], "little")


@pytest.mark.parametrize("machine, source, expected", LOOPS)
def test_addressing(unit, tmp_path, machine, source, expected):
    code, offset = assemble(machine, source, tmp_path)
    assert unit("loop", machine, code.hex(), offset).stdout.strip() == expected
