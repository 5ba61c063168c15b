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
 *
 * With PADCHECK_BARE_METAL defined it needs no POSIX and no heap: call padcheck_serve_on.
 */
#ifndef PADCHECK_AGENT_H
#define PADCHECK_AGENT_H

#ifndef PADCHECK_BARE_METAL
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE /* or -std=c99 hides POSIX */
#endif
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>
#endif
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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
/* Before serving: what the results are to say under "machine", "device" or "driver". */
static inline void padcheck_describe(const char *key, const char *value);
#ifdef PADCHECK_BARE_METAL
/* Serves cases for good. `read` and `write` move exactly so many bytes, and wait for them. Every
 * case is laid out in the arena, between canaries, and larger ones are not sent. */
static inline int padcheck_serve_on(padcheck_function function, void (*read)(void *, size_t),
                                    void (*write)(const void *, size_t), void *arena, size_t size);
/* For a fault handler: reports the running case as a crash. */
static inline void padcheck_fault(void);
#else
/* Serves cases until padcheck hangs up. Returns the status for main. */
static inline int padcheck_serve(padcheck_function function);
#endif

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

static pc_block *pc_blocks;
static size_t pc_block_count;
static volatile int pc_is_running;
/* For the hello: each entry is a 0 and then key=value. */
static char pc_about[600];
static size_t pc_about_size;

/* Each platform has its own of these, below. */
static inline void pc_read(void *bytes, size_t size);
static inline void pc_write(const void *bytes, size_t size);
static inline void pc_stop(void);
/* Zeros, which last until the case is over. NULL if there is no room. */
static inline void *pc_allocate(size_t count, size_t size);
static inline void pc_end_case(void);
static inline int pc_set_block_count(size_t count);
static inline int pc_map(pc_block *block, int64_t size, int is_wide);

static inline size_t pc_append(char *text, size_t size, size_t most, const char *more)
{
    while (*more && size + 1 < most)
        text[size++] = *more++;
    return size;
}

static inline void padcheck_describe(const char *key, const char *value)
{
    size_t size = pc_append(pc_about, pc_about_size + 1, sizeof pc_about, key);
    size = pc_append(pc_about, size, sizeof pc_about, "=");
    if (size + 1 < sizeof pc_about)
        pc_about_size = pc_append(pc_about, size, sizeof pc_about, value);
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
    char text[200] = "there is no argument named ";
    for (int i = 0; i < c->argument_count; i++)
        if (!strcmp(c->arguments[i].name, name))
            return &c->arguments[i];
    pc_send(PC_MISUSE, text, pc_append(text, strlen(text), sizeof text, name));
    for (;;)
        pc_stop();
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

/* Reads each block's bytes into its pages. Returns whether there was room for all. */
static inline int pc_receive_blocks(const int64_t *sizes, size_t count)
{
    unsigned char dropped[256];
    int fits = pc_set_block_count(count);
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
    if (!tensors || !arguments) {
        pc_send(PC_NO_MEMORY, "", 0);
        return;
    }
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
#ifndef PADCHECK_BARE_METAL
    fflush(stdout);
#endif
    pc_reply(error);
}

static inline int pc_serve(padcheck_function function, const char *machine, uint64_t page,
                           uint64_t memory, uint64_t program)
{
    uint64_t hello[4] = {PADCHECK_PROTOCOL, page, memory, program};
    pc_begin_frame(PC_HELLO, sizeof hello + strlen(machine) + pc_about_size);
    pc_write(hello, sizeof hello);
    pc_write(machine, strlen(machine));
    pc_write(pc_about, pc_about_size);
    for (;; pc_end_case()) {
        unsigned char head[16];
        int64_t count;
        pc_read(head, sizeof head);
        if (memcmp(head, "PCHK\2\0\0\0", 8)) {
            pc_send_text(PC_MISUSE, "what it was sent is no frame; the link must carry all bytes");
            return 1;
        }
        pc_read(&count, sizeof count);
        int64_t *words = (int64_t *)pc_allocate((size_t)count, sizeof *words);
        if (!words) {
            pc_send(PC_NO_MEMORY, "", 0);
            return 1;
        }
        pc_read(words, (size_t)count * sizeof *words);
        if (pc_receive_blocks(words + 1, (size_t)words[0]))
            pc_call(words + 1 + words[0], function);
        else
            pc_send(PC_NO_MEMORY, "", 0);
    }
}

#ifdef PADCHECK_BARE_METAL

enum { PC_PAGE = 1024, PC_ALIGNMENT = 64 };

static void (*pc_reader)(void *, size_t), (*pc_writer)(const void *, size_t);
static unsigned char *pc_arena;
static size_t pc_arena_size, pc_arena_used;

static inline void pc_read(void *bytes, size_t size) { pc_reader(bytes, size); }
static inline void pc_write(const void *bytes, size_t size) { pc_writer(bytes, size); }
static inline void pc_stop(void) {}
static inline void pc_end_case(void) { pc_arena_used = 0; }

static inline void *pc_allocate(size_t count, size_t size)
{
    size_t start = pc_arena_used + -((uintptr_t)pc_arena + pc_arena_used) % PC_ALIGNMENT;
    if (start > pc_arena_size || count > (pc_arena_size - start) / size)
        return NULL;
    pc_arena_used = start + count * size;
    return memset(pc_arena + start, 0, count * size);
}

static inline int pc_set_block_count(size_t count)
{
    pc_blocks = (pc_block *)pc_allocate(count, sizeof *pc_blocks);
    pc_block_count = count;
    return pc_blocks != NULL;
}

static inline int pc_map(pc_block *block, int64_t size, int is_wide)
{
    (void)is_wide;
    block->size = (size_t)size;
    block->pages = (unsigned char *)pc_allocate(block->size, 1);
    return block->pages != NULL;
}

static inline void padcheck_fault(void)
{
    const int64_t words[2] = {0, 0};
    pc_send(PC_SIGNAL, words, sizeof words);
}

static inline int padcheck_serve_on(padcheck_function function, void (*read)(void *, size_t),
                                    void (*write)(const void *, size_t), void *arena, size_t size)
{
    pc_reader = read;
    pc_writer = write;
    pc_arena = (unsigned char *)arena;
    pc_arena_size = size;
    padcheck_describe("guards", "none");
    return pc_serve(function, "bare metal", PC_PAGE, size, 0);
}

#else

static int pc_input, pc_output;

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

static inline void pc_stop(void) { _exit(1); }

/* A case takes its words, its tensors and its arguments. */
static void *pc_allocations[3];
static size_t pc_allocation_count;

static inline void *pc_allocate(size_t count, size_t size)
{
    return pc_allocations[pc_allocation_count++] = calloc(count + 1, size);
}

static inline void pc_end_case(void)
{
    while (pc_allocation_count)
        free(pc_allocations[--pc_allocation_count]);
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

static inline int pc_set_block_count(size_t count)
{
    pc_block *blocks = (pc_block *)calloc(count + 1, sizeof *blocks);
    if (!blocks)
        return 0;
    for (size_t i = 0; i < pc_block_count; i++) {
        if (i < count)
            blocks[i] = pc_blocks[i];
        else
            pc_unmap(&pc_blocks[i]);
    }
    free(pc_blocks);
    pc_blocks = blocks;
    pc_block_count = count;
    return 1;
}

/* Behind ssh, an exit status cannot be told from a lost link, so the agent says so itself. */
static inline void pc_on_exit(void)
{
    const int64_t words[2] = {0, 0};
    if (pc_is_running)
        pc_send(PC_SIGNAL, words, sizeof words);
}

/* A kernel that never returns must not outlive padcheck. */
static inline void pc_on_input(int number)
{
    int saved = errno;
    struct pollfd input = {pc_input, POLLIN, 0};
    (void)number;
    if (pc_is_running && poll(&input, 1, 0) > 0)
        _exit(1);
    errno = saved;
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

static inline void pc_watch(void)
{
    const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    static char handlers_stack[1 << 16]; /* for when the kernel has used up its own */
    struct sigaction action;
    stack_t stack;
    stack.ss_sp = handlers_stack;
    stack.ss_size = sizeof handlers_stack;
    stack.ss_flags = 0;
    sigaltstack(&stack, NULL);
    memset(&action, 0, sizeof action);
    action.sa_sigaction = pc_on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &action, NULL);
    atexit(pc_on_exit);
    action.sa_handler = pc_on_input;
    action.sa_flags = SA_RESTART;
    sigaction(SIGIO, &action, NULL);
    fcntl(pc_input, F_SETOWN, getpid());
    fcntl(pc_input, F_SETFL, fcntl(pc_input, F_GETFL) | O_ASYNC);
}

/* The frames get descriptors of their own, so that the kernel may read and print freely. */
static inline void pc_take_streams(void)
{
    if (pc_output)
        return;
    if (isatty(0)) {
        fputs("This is an agent for padcheck.command_target. It takes no terminal.\n", stderr);
        exit(2);
    }
    pc_input = fcntl(0, F_DUPFD_CLOEXEC, 3);
    pc_output = fcntl(1, F_DUPFD_CLOEXEC, 3);
    dup2(open("/dev/null", O_RDONLY), 0);
    dup2(2, 1);
}

static inline int padcheck_serve(padcheck_function function)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), memory = 0;
    struct utsname system;
    pc_take_streams();
    pc_watch();
#ifdef _SC_PHYS_PAGES
    if (sysconf(_SC_PHYS_PAGES) > 0) /* half, since other programs run there too */
        memory = page * (uint64_t)sysconf(_SC_PHYS_PAGES) / 2;
#endif
    padcheck_describe("guards", "pages");
    const char *machine = uname(&system) < 0 ? "" : system.machine;
    return pc_serve(function, machine, page, memory, pc_program_hash());
}

#endif
#endif
