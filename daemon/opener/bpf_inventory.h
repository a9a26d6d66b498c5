/*
 * Lists the machine's BPF programs and BTF objects, and switches statistics on. The kernel wants CAP_SYS_ADMIN for
 * each.
 *
 * Another's program or BTF object is open only while its description is copied, and its descriptor never leaves this
 * process. Maps are never opened. BTF is passed on unread.
 */
#pragma once

#include <stdint.h>

/* QUESTION is an enum bpf_question, and a batch begins after AFTER_ID. Returns a descriptor or a negative errno. */
int bpf_inventory_answer(uint32_t question, uint32_t after_id);
