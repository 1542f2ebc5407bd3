"""A reference for the arm64 decoder: what an instruction does, from its disassembled text."""

import re
from dataclasses import dataclass, field

NEXT, BRANCH, JUMP, CALL, RETURN, STOP = range(6)
LOAD, STORE, MODIFY = 1, 2, 3
SP, LR = 31, 30
ALL = (1 << 64) - 1
THREAD_POINTER = 0x7f0000001000
MEMORY = bytes(range(0x80, 0x90))  # from the start of any operand
BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}

GENERAL = re.compile(r"([wx])(\d+|zr)!?$|w?sp$")
ATOMIC = re.compile(r"(?:(ld|st)(?:add|clr|eor|set|[su]max|[su]min)|swp|(casp?))a?l?([bh]?)$")
EXCLUSIVE = re.compile(r"(lda?|stl?)x[rp][bh]?$")
READS_ONLY = re.compile(r"(cmp|cmn|tst|ccm[pn]|cmpp|rmif|setf\d+|cterm..|wf[ei]t)$")


@dataclass
class Meaning:
    flow: int = NEXT
    target: int = 0
    taken: int = -1  # where the registers tell
    writes: set = field(default_factory=set)
    locked: bool = False
    accesses: list = field(default_factory=list)  # (op, size or 0, address or None)
    results: dict = field(default_factory=dict)  # of the written registers that are modelled


def number(name):
    """The general register that an operand names; None for the zero register and all else."""
    match = GENERAL.match(name)
    return None if not match or match[2] == "zr" else SP if name.endswith("sp") else int(match[2])


def signed(value, bits):
    return (value & (1 << bits) - 1) - (value & 1 << bits - 1) * 2


def split(text):
    return re.findall(r"(?:[^,\[{ ]|\[[^]]*]|{[^}]*}| (?=[#v]))+", text.replace(", #", ",#"))


class Model:
    def __init__(self, registers):
        self.registers = registers

    def value(self, operand, modifier=""):
        if operand.startswith("#"):
            value = int(operand[1:], 0)
        else:
            value = 0 if number(operand) is None else self.registers[number(operand)]
            value &= 0xffffffff if operand[0] == "w" else ALL
        kind, _, amount = modifier.partition(" #")
        if "xt" in kind:
            bits = 8 * BYTES[kind[3]]
            value = signed(value, bits) if kind[0] == "s" else value & (1 << bits) - 1
        return value << int(amount or "0", 0)

    def meaning(self, name, text):
        operands = split(text)
        meaning = Meaning()
        if not self.control(meaning, name, operands):
            if re.match(r"cpy|setg?[pme]", name) and name != "setffr":
                self.block(meaning, name, operands)
            elif re.match(r"ld|st|cas|swp|prf", name):
                self.memory(meaning, name, operands)
            elif name == "dc" and operands[0] in ("zva", "gzva"):
                meaning.accesses = [(STORE, 0, self.untagged(self.value(operands[1])))]
            else:
                self.arithmetic(meaning, name, operands)
        meaning.writes.discard(None)
        meaning.results.pop(None, None)
        return meaning

    @staticmethod
    def untagged(address):
        return signed(address, 56) & ALL

    def control(self, meaning, name, operands):
        if name in ("b", "bl", "cbz", "cbnz", "tbz", "tbnz") or re.match(r"bc?\.", name):
            meaning.flow = {"b": JUMP, "bl": CALL}.get(name, BRANCH)
            meaning.target = int(operands[-1], 16)
            if name[0] != "b":
                mask = 1 << self.value(operands[1]) if name[0] == "t" else ALL
                meaning.taken = int(bool(self.value(operands[0]) & mask) == ("n" in name))
        elif match := re.match(r"(br|blr|ret)(a[ab]z?)?$", name):
            meaning.flow = {"br": JUMP, "blr": CALL, "ret": RETURN}[match[1]]
            meaning.target = self.value(operands[0] if operands else "x30")
        elif re.match(r"udf|brk$|hlt|hvc|smc|dcps|eret|drps|tcancel", name):
            meaning.flow = STOP
        if meaning.flow == CALL:
            meaning.writes.add(LR)
        return meaning.flow != NEXT

    def block(self, meaning, name, operands):
        first = re.match(r"(cpyf?|setg?)p", name)
        for op, operand in zip((STORE, LOAD), (each for each in operands if each[0] == "[")):
            address = self.untagged(self.value(operand.strip("[]!")))
            meaning.accesses.append((op, 0, address if first else None))
        meaning.writes = {number(each.strip("[]!")) for each in operands if each.endswith("!")}

    def address(self, meaning, operands):
        """Gives the address or None, and the operands before it. Notes any write-back."""
        at = next((i for i, each in enumerate(operands) if each[0] == "["), None)
        if at is None:
            return int(operands[-1], 16), operands[:-1]
        base, *rest = (part.strip() for part in operands[at].strip("[]!").split(","))
        if "mul vl" in rest or any(part[0] == "z" for part in (base, *rest)):
            return None, operands[:at]
        address = self.value(base) + (self.value(*rest) if rest else 0)
        if operands[at].endswith("!") or operands[at + 1:]:
            meaning.writes.add(number(base))
            step = sum(map(self.value, operands[at + 1:]))
            meaning.results[number(base)] = address + step & ALL
        return self.untagged(address), operands[:at]

    def memory(self, meaning, name, operands):
        address, data = self.address(meaning, operands)
        op = LOAD if name.startswith("ld") else STORE
        if name.startswith("prf") or name in ("stg", "st2g", "stgm"):
            return
        if name in ("ldg", "ldgm"):
            meaning.writes.add(number(data[0]))
        elif name in ("stzg", "stz2g", "stzgm"):
            meaning.accesses = [(STORE, {"stzg": 16, "stz2g": 32}.get(name, 0), address)]
        elif "64b" in name:
            meaning.accesses = [(op, 64, address)]
            first = number(data[0])
            if first is not None and (op == LOAD or len(data) == 2):
                meaning.writes |= set(range(first, min(first + (8 if op == LOAD else 1), SP)))
        elif match := ATOMIC.match(name):
            count = 2 if match[2] == "casp" else 1
            meaning.accesses = [(MODIFY, count * BYTES[match[3] or data[0][0]], address)]
            meaning.writes = set(map(number, data[:count] if match[2] else data[1:]))
            meaning.locked = True
        elif re.match(r"{?[zp]", data[0]):
            single = re.match(r"ld1rs?([bhwd])$", name)
            meaning.accesses = [(op, BYTES[single[1]] if single else 0,
                                 None if "za" in data[0] else address)]
        elif data[0][0] == "{":
            meaning.accesses = [(op, self.structure_size(name, data[0]), address)]
        else:
            self.transfer(meaning, name, op, None if name in ("ldraa", "ldrab") else address, data)

    @staticmethod
    def structure_size(name, registers):
        first, *others = map(int, re.findall(r"v(\d+)", registers))
        count = (others[0] - first) % 32 + 1 if "-" in registers else 1 + len(others)
        lanes, kind = re.search(r"\.(\d*)(\w)", registers).groups()
        return count * BYTES[kind] * (1 if name.endswith("r") else int(lanes or 1))

    def transfer(self, meaning, name, op, address, data):
        meaning.locked = bool(EXCLUSIVE.match(name))
        if meaning.locked and op == STORE:
            meaning.writes.add(number(data.pop(0)))
        suffix = re.search(r"[rp](s?)([bhw])$", name)
        size = BYTES[suffix[2] if suffix else data[0][0]]
        meaning.accesses = [(op, size * len(data), address)]
        for i, register in enumerate(data if op == LOAD else ()):
            value = int.from_bytes(MEMORY[i * size:][:size], "little",
                                   signed=bool(suffix and suffix[1]))
            clash = number(register) in meaning.writes  # the architecture leaves the result open
            meaning.writes.add(number(register))
            meaning.results[number(register)] = None if clash else self.fitted(register, value)

    @staticmethod
    def fitted(register, value):
        return value & (0xffffffff if register[0] == "w" else ALL)

    def arithmetic(self, meaning, name, operands):
        if name == "svc":
            meaning.writes.add(0)
        elif name == "chkfeat" or (name, operands) == ("hint", ["#0x28"]):
            meaning.writes.add(16)
        elif re.match(r"(pac|aut)i[ab](sp|z|1716)$|xpaclri", name):
            meaning.writes.add(17 if "1716" in name else LR)
            meaning.results[LR] = self.registers[LR] & (1 << 48) - 1
        elif operands and GENERAL.match(operands[0]) and not READS_ONLY.match(name):
            meaning.writes.add(number(operands[0]))
            value = self.compute(name, operands[1:])
            if value is not None:
                meaning.results[number(operands[0])] = self.fitted(operands[0], value)

    def compute(self, name, sources):
        if name in ("adr", "adrp"):
            return int(sources[0], 16)
        if name == "mrs":
            return THREAD_POINTER if sources == ["tpidr_el0"] else None
        if not sources or not (GENERAL.match(sources[0]) or sources[0][0] == "#"):
            return None
        if re.match(r"[su]xt[bhw]$", name):
            return self.value(sources[0], name)
        if name in ("mov", "movz", "movn", "neg", "negs"):
            value = self.value(*sources)
            return ~value if name == "movn" else -value if name[0] == "n" else value
        first = self.value(sources[0])
        if name in ("ubfiz", "sbfiz", "ubfx", "sbfx"):
            place, width = map(self.value, sources[1:])
            first >>= place if name[-1] == "x" else 0
            part = signed(first, width) if name[0] == "s" else first & (1 << width) - 1
            return part << (place if name[-1] == "z" else 0)
        if not re.match(r"((add|sub|and)s?|orr|eor|lsl|lsr|asr)$", name):
            return None
        second = self.value(*sources[1:])
        if name in ("lsl", "lsr", "asr"):
            return first << second % 64 if name == "lsl" else None if second else first
        return {"add": first + second, "sub": first - second, "and": first & second,
                "orr": first | second, "eor": first ^ second}[name[:3]]
