// All that is particular to the board: its start, and a link to the host. Here the link is Arm's
// semihosting, which QEMU connects to its own standard streams. A UART or USB does as well.

enum { SYS_OPEN = 1, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18, READING = 1, WRITING = 5 };

extern char bss_start[], bss_end[], stack_top[];
static uintptr_t from_host, to_host;
static unsigned char arena[256 << 10];

static uintptr_t semihost(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third)
{
    uintptr_t words[] = {first, second, third};
    register uintptr_t r0 __asm__("r0") = operation;
    register uintptr_t *r1 __asm__("r1") = words;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

// Each call answers with the number of bytes that it left over.
static void transfer(uintptr_t operation, uintptr_t stream, const void *bytes, size_t size)
{
    for (size_t left = size; left;) {
        size_t before = left;
        left = semihost(operation, stream, (uintptr_t)bytes + size - left, left);
        if (left >= before) // the host has gone
            semihost(SYS_EXIT, 0, 0, 0);
    }
}

static void receive(void *bytes, size_t size) { transfer(SYS_READ, from_host, bytes, size); }
static void send(const void *bytes, size_t size) { transfer(SYS_WRITE, to_host, bytes, size); }

static void on_fault(void)
{
    padcheck_fault();
    semihost(SYS_EXIT, 0, 0, 0);
}

static __attribute__((noinline)) void serve(void)
{
    memset(bss_start, 0, bss_end - bss_start);
    from_host = semihost(SYS_OPEN, (uintptr_t) ":tt", READING, 3);
    to_host = semihost(SYS_OPEN, (uintptr_t) ":tt", WRITING, 3);
    padcheck_describe("machine", "a Cortex-M55");
    padcheck_serve_on(run, receive, send, arena, sizeof arena);
}

void on_reset(void)
{
    *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; // CPACR: turns on the FPU and Helium
    __asm__ volatile("dsb; isb" ::: "memory");
    serve();
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {
    stack_top, on_reset, on_fault, on_fault};
