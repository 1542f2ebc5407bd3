/*
 * Shows the tests what the arm64 decoder and blame make of code, on any host.
 *
 *   arm64-probe decode FILE ADDRESS REG...   a line for each instruction of FILE
 *   arm64-probe text FILE ADDRESS            the same, as annotate shows them
 *   arm64-probe stop FILE ADDRESS REG... IP COIN WORD [ADDRESS VALUE]...
 *                                            a thread stopped at IP, with that memory: the blame of
 *                                            a sample, that of a hit on WORD, and the stores ahead
 *
 * There are 32 registers. Numbers are in hex.
 */
#include "code/lookahead.h"

#include <inttypes.h>
#include <stdio.h>

#define THREAD_POINTER UINT64_C(0x7f0000001000)

struct scene {
    struct mp_cursor code;
    uint64_t start;
    char **memory;
};

static uint64_t next_number(char ***words)
{
    return **words ? strtoull(*(*words)++, NULL, 16) : 0;
}

static struct mp_cursor code_at(void *context, uint64_t address)
{
    const struct scene *scene = context;
    struct mp_cursor code = scene->code;
    mp_take(&code, address - scene->start);
    return code;
}

static enum mp_trust read_memory(void *context, uint64_t address, unsigned size, uint64_t *value)
{
    for (char **words = ((struct scene *)context)->memory; *words;) {
        uint64_t place = next_number(&words);
        *value = mp_extend(next_number(&words), size, false);
        if (place == address)
            return MP_TRUST_SAMPLED;
    }
    return MP_TRUST_NONE;
}

static uint64_t thread_pointer(void *context)
{
    (void)context;
    return THREAD_POINTER;
}

/* Every byte of memory holds its distance from the start of the operand, plus 0x80. */
static bool result_of(const struct mp_insn *insn, uint8_t reg, const struct mp_regs *regs,
                      uint64_t *value)
{
    struct mp_effect effect = mp_insn_effect(insn, reg);
    if (effect.reg != reg || !mp_sum_value(&effect.sum, regs, value))
        return false;
    uint64_t bytes = 0x8786858483828180 + 0x0101010101010101 * effect.load_offset;
    *value += effect.loads ? mp_extend(bytes, mp_insn_element(insn), effect.load_signed) : 0;
    *value += effect.thread_local ? THREAD_POINTER : 0;
    *value &= effect.mask;
    return true;
}

static void print_insn(const struct mp_insn *insn, const struct mp_regs *regs)
{
    bool holds;
    bool tells = insn->flow == MP_FLOW_BRANCH && mp_arch_arm64.condition_holds(insn, regs, &holds);
    uint64_t value = insn->target_reg == MP_NO_REG ? insn->target : regs->value[insn->target_reg];
    printf("%d %" PRIx64 " %d %x %d |", insn->flow, value, tells ? holds : -1, insn->writes,
           insn->locked);
    for (const struct mp_operand *operand = insn->operands;
         operand < insn->operands + insn->operand_count; operand++) {
        printf(" %d:%d:", operand->op, operand->size);
        if (mp_operand_address(operand, regs, &value))
            printf("%" PRIx64, value);
    }
    printf(" |");
    for (int reg = 0; reg < MP_REGS; reg++)
        if (result_of(insn, reg, regs, &value))
            printf(" %d:%" PRIx64, reg, value);
    printf("\n");
}

static void print_blame(const char *name, struct mp_blame blame)
{
    printf("\"%s\": {\"resolution\": %d, \"ip\": %" PRIu64 ", \"address\": %" PRIu64
           ", \"op\": %d, \"size\": %d, \"inferred\": %d, \"nearby\": %" PRIu64 "}, ",
           name, blame.resolution, blame.ip, blame.address, blame.op, blame.size,
           blame.flags & MP_ACCESS_INFERRED, blame.nearby.addr);
}

static void print_stop(struct scene *scene, const struct mp_regs *regs, char **words)
{
    struct mp_stop stop = {next_number(&words), *regs, scene, read_memory, thread_pointer, code_at};
    stop.coin = next_number(&words);
    uint64_t watched = next_number(&words);
    scene->memory = words;
    struct mp_routine routine;
    struct mp_foreseen foreseen;
    mp_routine_init(&routine, &mp_arch_arm64, scene->start, scene->code, NULL);
    mp_look_ahead(&mp_arch_arm64, &stop, &foreseen);
    printf("{");
    print_blame("sample", mp_blame_sample(&routine, &stop));
    print_blame("hit", mp_blame_hit(&routine, &stop, watched));
    printf("\"stores\": [");
    for (size_t i = 0; i < foreseen.count; i++)
        printf("%s%" PRIu64, i ? ", " : "", foreseen.at[i].address);
    printf("]}\n");
    mp_routine_deinit(&routine);
}

int main(int argc, char **argv)
{
    enum { LARGEST_FILE = 16 << 20 };
    FILE *file = argc > 3 ? fopen(argv[2], "rb") : NULL;
    if (!file)
        return 2;
    MP_AUTOFREE uint8_t *bytes = mp_zalloc(LARGEST_FILE, 1);
    char **words = argv + 3;
    struct scene scene = {mp_cursor(bytes, fread(bytes, 1, LARGEST_FILE, file), false),
                          next_number(&words)};
    fclose(file);
    struct mp_regs regs = {0};
    for (int reg = 0; reg < MP_REGS; reg++)
        mp_regs_set(&regs, reg, next_number(&words));
    if (strcmp(argv[1], "stop") == 0) {
        print_stop(&scene, &regs, words);
        return 0;
    }
    struct mp_insn insn;
    for (uint64_t at = scene.start, named; mp_arch_arm64.decode(code_at(&scene, at), at, &insn);
         at += insn.length) {
        MP_AUTOFREE char *text = strcmp(argv[1], "text") == 0
                                     ? mp_arch_arm64.format(code_at(&scene, at), at, &named)
                                     : NULL;
        if (text)
            puts(text);
        else
            print_insn(&insn, &regs);
    }
    return 0;
}
