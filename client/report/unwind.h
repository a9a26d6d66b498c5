/* Steps from a frame to its caller's, with a sample's registers and its copy of the stack. It reads no other memory. */
#pragma once

#include <elfutils/libdw.h>

#include "client/report/recording/record.h"

enum {
    /* By DWARF's numbers, which on arm64 go up to the stack pointer's 31. */
    N_REGISTERS = 32
};

struct architecture;

/* By the name that uname() gives, or this machine's for NULL. NULL if we cannot unwind there. */
const struct architecture *architecture_find(const char *name);

struct unwinder {
    const struct architecture *architecture;
    uint64_t pc, registers[N_REGISTERS];
    /* A bit for each register whose value is known. */
    uint32_t known;
    /* PC follows a call, and is not an instruction that was interrupted. */
    bool is_after_call;
    uint64_t stack_start;
    struct cursor stack;
};

/* MASK is the event's sample_regs_user. False if the sample has no user registers. */
bool unwinder_init(struct unwinder *unwinder, const struct architecture *architecture, uint64_t mask,
                   const struct sample *sample);

/* An address inside the frame's current instruction. A call can be the last one of its function. */
static inline uint64_t unwinder_address(const struct unwinder *unwinder) {
    return unwinder->pc - unwinder->is_after_call;
}

/* Follows RULES, or the frame pointer if they are NULL. False at the outermost frame that can be found. */
bool unwinder_step(struct unwinder *unwinder, Dwarf_Frame *rules);

/* The return address if RULES say that it is still in the link register, where a frame pointer misses it; or 0. */
uint64_t unwinder_link(const struct unwinder *unwinder, Dwarf_Frame *rules);
bool unwinder_has_link(const struct unwinder *unwinder);
