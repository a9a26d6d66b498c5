#include "client/report/stack.h"

static struct location push(struct stack *stack, struct process *process, enum privilege privilege, uint64_t address) {
    const struct location location = tasks_locate(stack->tasks, process, privilege, address);
    if (stack->depth < DEEPEST_STACK)
        stack->frames[stack->depth++] = binaries_function(stack->tasks->binaries, &location);
    return location;
}

static bool start_unwinder(struct stack *stack, const struct record *record, struct unwinder *unwinder) {
    if (record->sample.registers.length == 0)
        return false;
    if (!stack->has_sought_architecture) {
        struct session *session = stack->tasks->binaries->session;
        stack->has_sought_architecture = true;
        stack->architecture = architecture_find(session->architecture);
        if (!stack->architecture && record->sample.stack.length > 0)
            session_warn(session, "only stacks of x86_64 and aarch64 can be unwound; record with --call-graph fp");
    }
    return stack->architecture &&
           unwinder_init(unwinder, stack->architecture, record->event->attr.sample_regs_user, &record->sample);
}

/* IS_PUSHED says that the innermost frame is there already. */
static void push_unwound(struct stack *stack, struct process *process, struct unwinder *unwinder, bool is_pushed) {
    struct location location = is_pushed ? tasks_locate(stack->tasks, process, PRIVILEGE_USER, unwinder->pc)
                                         : push(stack, process, PRIVILEGE_USER, unwinder->pc);
    while (stack->depth < DEEPEST_STACK) {
        AUTO_FREE Dwarf_Frame *rules = binaries_frame(stack->tasks->binaries, &location);
        if (!unwinder_step(unwinder, rules))
            return;
        location = push(stack, process, PRIVILEGE_USER, unwinder_address(unwinder));
    }
}

static void push_link(struct stack *stack, struct process *process, const struct unwinder *unwinder, uint64_t pc,
                      struct cursor rest) {
    const struct location location = tasks_locate(stack->tasks, process, PRIVILEGE_USER, pc);
    AUTO_FREE Dwarf_Frame *rules = binaries_frame(stack->tasks->binaries, &location);
    const uint64_t link = unwinder_link(unwinder, rules);
    if (link != 0 && link != cursor_u64(&rest))
        push(stack, process, PRIVILEGE_USER, link - 1);
}

static enum privilege privilege_of(uint64_t context) {
    return context == (uint64_t)PERF_CONTEXT_USER     ? PRIVILEGE_USER
           : context == (uint64_t)PERF_CONTEXT_KERNEL ? PRIVILEGE_KERNEL
                                                      : PRIVILEGE_FOREIGN;
}

/*
 * Each context of a chain starts with the interrupted instruction, and goes on with return addresses. The first of all
 * stands for the sample's own address, which is on the stack already and is the more precise. UNWINDER may be NULL.
 */
static void push_chain(struct stack *stack, struct process *process, const struct sample *sample,
                       const struct unwinder *unwinder, bool skips_user) {
    enum privilege privilege = sample->privilege;
    bool is_first = true, starts_context = true;
    for (struct cursor chain = sample->chain; chain.length > 0;) {
        const uint64_t address = cursor_u64(&chain);
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            privilege = privilege_of(address);
            starts_context = true;
            continue;
        }
        if (address == 0 || (skips_user && privilege == PRIVILEGE_USER))
            continue;

        if (!is_first || privilege != sample->privilege)
            push(stack, process, privilege, address - !starts_context);
        if (privilege == PRIVILEGE_USER && starts_context && unwinder && unwinder_has_link(unwinder))
            push_link(stack, process, unwinder, address, chain);
        is_first = starts_context = false;
    }
}

void stack_resolve(struct stack *stack, const struct record *record) {
    const struct sample *sample = &record->sample;
    struct process *process = tasks_process(stack->tasks, record->pid);
    stack->depth = 0;
    push(stack, process, sample->privilege, sample->ip);
    if (!stack->wants_callers)
        return;

    struct unwinder unwinder;
    const bool has_registers = start_unwinder(stack, record, &unwinder);
    const bool can_unwind = has_registers && sample->stack.length > 0 && unwinder.pc != 0;
    push_chain(stack, process, sample, has_registers ? &unwinder : NULL, can_unwind);
    if (can_unwind)
        push_unwound(stack, process, &unwinder, sample->privilege == PRIVILEGE_USER);
}
