/* padcheck's agent: runs your kernel where there is no Python. C99 or C++, and POSIX.
 *
 *     #include "padcheck_agent.h"    (before any other header)
 *
 *     static const char *run(const padcheck_case *c) { ...; return NULL; }
 *
 *     int main(void) { return padcheck_serve(run); }
 *
 * padcheck sends each case to standard input. The agent lays its tensors against guard pages,
 * calls your function, and sends every byte back on standard output. What your code prints goes
 * to standard error. The protocol is in padcheck's docs/boards.md. MIT licence.
 */
#ifndef PADCHECK_AGENT_H
#define PADCHECK_AGENT_H

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE /* or -std=c99 hides POSIX */
#endif

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "padcheck compares little-endian bytes"
#endif

#define PADCHECK_PROTOCOL 1
#define PADCHECK_MAX_RANK 8
/* Among integers, Python's None: a slice bound that is left out. */
#define PADCHECK_NONE INT64_MIN

/* The last axis is the innermost. Strides and the offset count elements. */
typedef struct {
    void *data; /* the element whose indices are all 0 */
    const char *dtype;
    size_t itemsize;
    int rank;
    int64_t shape[PADCHECK_MAX_RANK], strides[PADCHECK_MAX_RANK];
    int64_t size;       /* the number of elements */
    int64_t offset;     /* of `data` in its allocation */
    int64_t allocation; /* the elements in that allocation, with any halo and gaps */
    float scale;        /* 0 unless the type is quantized */
    int32_t zero_point;
} padcheck_tensor;

typedef struct {
    const char *name;
    const void *bytes;
    size_t size;
} padcheck_argument;

typedef struct {
    const char *target, *op;
    int input_count, output_count, argument_count;
    const padcheck_tensor *inputs, *outputs;
    const padcheck_argument *arguments;
} padcheck_case;

/* Returns NULL once the outputs are written, else PADCHECK_UNSUPPORTED or an error's text. */
typedef const char *(*padcheck_function)(const padcheck_case *);

/* Drops the case, as a false `where` does. */
static const char PADCHECK_UNSUPPORTED[] = "padcheck: unsupported";

/* An argument's bytes: for "constant", one element. An unknown name ends the agent. */
static inline const void *padcheck_bytes(const padcheck_case *c, const char *name);
/* Lists are flat: "padding" is before, after, before, after... from the first axis on. */
static inline const int64_t *padcheck_integers(const padcheck_case *c, const char *name);
static inline size_t padcheck_count(const padcheck_case *c, const char *name);
static inline int64_t padcheck_integer(const padcheck_case *c, const char *name);
/* Whether an argument, such as "mode", is this word. */
static inline int padcheck_is(const padcheck_case *c, const char *name, const char *word);
/* Serves cases until padcheck hangs up. Returns the status for main. */
static inline int padcheck_serve(padcheck_function function);

/* The rest is the implementation. */

enum {
    PC_HELLO = 1, PC_RUN, PC_DONE, PC_ERROR, PC_UNSUPPORTED, PC_NO_MEMORY, PC_GUARD, PC_SIGNAL,
    PC_MISUSE
};
enum { PC_LONGEST_TEXT = 2000, PC_WIDELY_GUARDED = 8 };

typedef struct {
    unsigned char *pages; /* between two guards */
    size_t size, guard;
} pc_block;

static int pc_input, pc_output;
static pc_block *pc_blocks;
static size_t pc_block_count;
static volatile sig_atomic_t pc_is_running;

/* Ends the agent if padcheck has gone. */
static inline void pc_read(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(pc_input, (char *)bytes + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            exit(0);
    }
}

static inline void pc_write(const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(pc_output, (const char *)bytes + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            _exit(1);
    }
}

static inline void pc_begin_frame(uint32_t type, uint64_t length)
{
    unsigned char head[16] = {'P', 'C', 'H', 'K'};
    memcpy(head + 4, &type, 4);
    memcpy(head + 8, &length, 8);
    pc_write(head, sizeof head);
}

static inline void pc_send(uint32_t type, const void *bytes, size_t size)
{
    pc_begin_frame(type, size);
    pc_write(bytes, size);
}

static inline void pc_send_text(uint32_t type, const char *text)
{
    size_t size = strlen(text);
    pc_send(type, text, size < (size_t)PC_LONGEST_TEXT ? size : (size_t)PC_LONGEST_TEXT);
}

static inline const padcheck_argument *pc_argument(const padcheck_case *c, const char *name)
{
    char text[200];
    for (int i = 0; i < c->argument_count; i++)
        if (!strcmp(c->arguments[i].name, name))
            return &c->arguments[i];
    snprintf(text, sizeof text, "%.60s has no argument named %.60s", c->op, name);
    pc_send_text(PC_MISUSE, text);
    _exit(1);
}

static inline const void *padcheck_bytes(const padcheck_case *c, const char *name)
{
    return pc_argument(c, name)->bytes;
}

static inline const int64_t *padcheck_integers(const padcheck_case *c, const char *name)
{
    return (const int64_t *)padcheck_bytes(c, name);
}

static inline size_t padcheck_count(const padcheck_case *c, const char *name)
{
    return pc_argument(c, name)->size / sizeof(int64_t);
}

static inline int64_t padcheck_integer(const padcheck_case *c, const char *name)
{
    return padcheck_integers(c, name)[0];
}

static inline int padcheck_is(const padcheck_case *c, const char *name, const char *word)
{
    const padcheck_argument *argument = pc_argument(c, name);
    return argument->size == strlen(word) && !memcmp(argument->bytes, word, argument->size);
}

/* Says which guard was hit, or else which signal came. The first thread to fault speaks. */
static inline void pc_on_signal(int number, siginfo_t *info, void *context)
{
    int64_t words[2] = {number, 0};
    uint32_t type = PC_SIGNAL;
    (void)context;
    if (!pc_is_running) {
        sleep(1);
        _exit(1);
    }
    pc_is_running = 0;
    for (size_t i = 0; i < pc_block_count && (number == SIGSEGV || number == SIGBUS); i++) {
        const pc_block *block = &pc_blocks[i];
        uintptr_t distance = (uintptr_t)info->si_addr - ((uintptr_t)block->pages - block->guard);
        if (block->pages && distance < block->size + 2 * block->guard) {
            type = PC_GUARD;
            words[0] = (int64_t)i;
            words[1] = (int64_t)distance - (int64_t)block->guard;
        }
    }
    pc_send(type, words, sizeof words);
    _exit(1);
}

static inline void pc_unmap(pc_block *block)
{
    if (block->pages)
        munmap(block->pages - block->guard, block->size + 2 * block->guard);
    block->pages = NULL;
}

/* A guard is address space only. It is wide, so that an index that is off by rows lands in it. */
static inline int pc_map(pc_block *block, int64_t size, int is_wide)
{
    if (block->pages && (int64_t)block->size == size)
        return 1;
    pc_unmap(block);
    if ((uint64_t)size > SIZE_MAX / 2)
        return 0;
    block->size = (size_t)size;
    block->guard = is_wide ? 4 << 20 : 64 << 10;
    size_t whole = block->size + 2 * block->guard;
    void *mapped = mmap(NULL, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return 0;
    block->pages = (unsigned char *)mapped + block->guard;
    if (!mprotect(block->pages, block->size, PROT_READ | PROT_WRITE))
        return 1;
    pc_unmap(block);
    return 0;
}

static inline void *pc_allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory) {
        pc_send(PC_NO_MEMORY, "", 0);
        _exit(1);
    }
    return memory;
}

static inline void pc_set_block_count(size_t count)
{
    pc_block *blocks = (pc_block *)pc_allocate(count, sizeof *blocks);
    for (size_t i = 0; i < pc_block_count; i++) {
        if (i < count)
            blocks[i] = pc_blocks[i];
        else
            pc_unmap(&pc_blocks[i]);
    }
    free(pc_blocks);
    pc_blocks = blocks;
    pc_block_count = count;
}

/* Reads each block's bytes into its pages. Returns whether there was room for all. */
static inline int pc_receive_blocks(const int64_t *sizes, size_t count)
{
    static unsigned char dropped[4096];
    int fits = 1;
    pc_set_block_count(count);
    for (size_t i = 0; i < count; i++) {
        fits = fits && pc_map(&pc_blocks[i], sizes[i], i < PC_WIDELY_GUARDED || i + 1 == count);
        if (fits)
            pc_read(pc_blocks[i].pages, pc_blocks[i].size);
        for (int64_t left = fits ? 0 : sizes[i]; left > 0; left -= (int64_t)sizeof dropped)
            pc_read(dropped, left < (int64_t)sizeof dropped ? (size_t)left : sizeof dropped);
    }
    return fits;
}

/* A string of bytes is its length, then itself, then 1 to 8 zeros to end on a whole word. */
static inline const char *pc_next_bytes(const int64_t **word)
{
    const int64_t *length = *word;
    *word += 2 + *length / 8;
    return (const char *)(length + 1);
}

static inline void pc_next_tensor(const int64_t **word, padcheck_tensor *tensor)
{
    tensor->dtype = pc_next_bytes(word);
    memcpy(&tensor->scale, pc_next_bytes(word), sizeof tensor->scale);
    const int64_t *field = *word;
    tensor->zero_point = (int32_t)field[0];
    tensor->itemsize = (size_t)field[1];
    tensor->allocation = field[4];
    tensor->offset = field[5];
    tensor->data = pc_blocks[field[2]].pages + field[3] + field[5] * field[1];
    tensor->rank = (int)field[6];
    tensor->size = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        tensor->size *= tensor->shape[axis] = field[7 + axis];
        tensor->strides[axis] = field[7 + tensor->rank + axis];
    }
    *word += 7 + 2 * tensor->rank;
}

static inline void pc_reply(const char *error)
{
    uint64_t length = 0;
    if (error) {
        pc_send_text(strcmp(error, PADCHECK_UNSUPPORTED) ? PC_ERROR : PC_UNSUPPORTED, error);
        return;
    }
    for (size_t i = 0; i < pc_block_count; i++)
        length += pc_blocks[i].size;
    pc_begin_frame(PC_DONE, length);
    for (size_t i = 0; i < pc_block_count; i++)
        pc_write(pc_blocks[i].pages, pc_blocks[i].size);
}

static inline void pc_call(const int64_t *word, padcheck_function function)
{
    padcheck_case c;
    c.target = pc_next_bytes(&word);
    c.op = pc_next_bytes(&word);
    c.input_count = (int)*word++;
    c.output_count = (int)*word++;
    c.argument_count = (int)*word++;
    int count = c.input_count + c.output_count;
    padcheck_tensor *tensors = (padcheck_tensor *)pc_allocate((size_t)count, sizeof *tensors);
    padcheck_argument *arguments =
        (padcheck_argument *)pc_allocate((size_t)c.argument_count, sizeof *arguments);
    for (int i = 0; i < count; i++)
        pc_next_tensor(&word, &tensors[i]);
    for (int i = 0; i < c.argument_count; i++) {
        arguments[i].name = pc_next_bytes(&word);
        arguments[i].size = (size_t)*word;
        arguments[i].bytes = pc_next_bytes(&word);
    }
    c.inputs = tensors;
    c.outputs = tensors + c.input_count;
    c.arguments = arguments;
    pc_is_running = 1;
    const char *error = function(&c);
    pc_is_running = 0;
    fflush(stdout);
    pc_reply(error);
    free(tensors);
    free(arguments);
}

/* FNV-1a of this program, so that results say which build they are of. 0 if it is unreadable. */
static inline uint64_t pc_program_hash(void)
{
    unsigned char bytes[4096];
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    int file = open("/proc/self/exe", O_RDONLY);
    if (file < 0)
        return 0;
    for (ssize_t count; (count = read(file, bytes, sizeof bytes)) > 0;)
        for (ssize_t i = 0; i < count; i++)
            hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    close(file);
    return hash;
}

static inline void pc_say_hello(void)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), memory = 0;
    struct utsname system;
    const char *machine = uname(&system) < 0 ? "" : system.machine;
#ifdef _SC_PHYS_PAGES
    if (sysconf(_SC_PHYS_PAGES) > 0)
        memory = page * (uint64_t)sysconf(_SC_PHYS_PAGES);
#endif
    uint64_t words[4] = {PADCHECK_PROTOCOL, page, memory, pc_program_hash()};
    pc_begin_frame(PC_HELLO, sizeof words + strlen(machine));
    pc_write(words, sizeof words);
    pc_write(machine, strlen(machine));
}

static inline int padcheck_serve(padcheck_function function)
{
    const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    struct sigaction action;
    if (isatty(0)) {
        fputs("This is an agent for padcheck.command_target. It takes no terminal.\n", stderr);
        return 2;
    }
    /* The frames get descriptors of their own, so that the kernel may read and print freely. */
    pc_input = fcntl(0, F_DUPFD_CLOEXEC, 3);
    pc_output = fcntl(1, F_DUPFD_CLOEXEC, 3);
    dup2(open("/dev/null", O_RDONLY), 0);
    dup2(2, 1);
    memset(&action, 0, sizeof action);
    action.sa_sigaction = pc_on_signal;
    action.sa_flags = SA_SIGINFO;
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &action, NULL);
    pc_say_hello();
    for (;;) {
        unsigned char head[16];
        int64_t count;
        pc_read(head, sizeof head);
        if (memcmp(head, "PCHK\2\0\0\0", 8)) {
            pc_send_text(PC_MISUSE, "what it was sent is no frame; the link must carry all bytes");
            return 1;
        }
        pc_read(&count, sizeof count);
        int64_t *words = (int64_t *)pc_allocate((size_t)count, sizeof *words);
        pc_read(words, (size_t)count * sizeof *words);
        if (pc_receive_blocks(words + 1, (size_t)words[0]))
            pc_call(words + 1 + words[0], function);
        else
            pc_send(PC_NO_MEMORY, "", 0);
        free(words);
    }
}

#endif
