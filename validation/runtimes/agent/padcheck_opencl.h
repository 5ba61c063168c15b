/* An agent for OpenCL kernels, as on a phone. It needs no OpenCL headers and links to no OpenCL
 * library: it loads the system's at run time, as Android programs must. Link with -ldl.
 *
 *     #include "padcheck_opencl.h"
 *
 *     static const char *run(const padcheck_case *c)
 *     {
 *         padcheck_cl_kernel(source, "name", "-DOPTIONS");
 *         padcheck_cl_buffer(&c->outputs[0]);      (each of these sets the next argument)
 *         ...
 *         padcheck_cl_launch(2, global, NULL);
 *         return padcheck_cl_finish();
 *     }
 *
 *     int main(void) { return padcheck_cl_serve(run); }
 *
 * It takes the first GPU, or else the first device. PADCHECK_CL_DEVICE may hold part of a device's
 * name, and PADCHECK_CL_LIBRARY the path of the library. MIT licence.
 */
#ifndef PADCHECK_OPENCL_H
#define PADCHECK_OPENCL_H

#include "padcheck_agent.h"

#include <dlfcn.h>

/* Defines `name` as the text of a file, which is read when the agent is compiled. */
#define PADCHECK_EMBED(name, file)                                                                 \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection");        \
    extern const char name[] __asm__(#name) __attribute__((visibility("hidden")))

/* Chooses the kernel whose arguments are set next. It is built once for each set of options. */
static inline void padcheck_cl_kernel(const char *source, const char *name, const char *options);
/* The tensor's whole allocation, between canaries. */
static inline void padcheck_cl_buffer(const padcheck_tensor *tensor);
/* For a tensor that is packed with image=True. */
static inline void padcheck_cl_image(const padcheck_tensor *tensor);
/* With NULL for `bytes`, so much local memory. */
static inline void padcheck_cl_value(const void *bytes, size_t size);
static inline void padcheck_cl_int(int64_t number);
static inline void padcheck_cl_launch(unsigned rank, const size_t *global, const size_t *local);
/* Waits, and brings every buffer and image back. Returns NULL, or the first error. */
static inline const char *padcheck_cl_finish(void);
static inline int padcheck_cl_serve(padcheck_function function);

/* The rest is the implementation. The numbers and signatures are those of OpenCL 1.2. */

enum {
    PC_CL_GPU = 4, PC_CL_MAX_ALLOCATION = 0x1010, PC_CL_MAX_WIDTH, PC_CL_MAX_HEIGHT,
    PC_CL_HAS_IMAGES = 0x1016, PC_CL_TYPE = 0x1000, PC_CL_NAME = 0x102B, PC_CL_DRIVER = 0x102D,
    PC_CL_RGBA = 0x10B5, PC_CL_IMAGE_2D = 0x10F1, PC_CL_BUILD_LOG = 0x1183, PC_CL_REGION = 0x1220,
    PC_CL_READ_WRITE = 1, PC_CL_COPY_HOST = 32, PC_CL_MAX_KERNELS = 256
};

typedef struct {
    uint32_t type;
    size_t width, height, depth, layers, row_pitch, slice_pitch;
    uint32_t levels, samples;
    void *buffer;
} pc_cl_image_description;

#define PC_CL_EVENTS uint32_t, const void *, void *
#define PC_CL_CALLS(X)                                                                             \
    X(int, GetPlatformIDs, uint32_t, void **, uint32_t *)                                          \
    X(int, GetDeviceIDs, void *, uint64_t, uint32_t, void **, uint32_t *)                          \
    X(int, GetDeviceInfo, void *, uint32_t, size_t, void *, size_t *)                              \
    X(void *, CreateContext, const void *, uint32_t, void **, void *, void *, int *)               \
    X(void *, CreateCommandQueue, void *, void *, uint64_t, int *)                                 \
    X(void *, CreateProgramWithSource, void *, uint32_t, const char **, const size_t *, int *)     \
    X(int, BuildProgram, void *, uint32_t, void **, const char *, void *, void *)                  \
    X(int, GetProgramBuildInfo, void *, void *, uint32_t, size_t, void *, size_t *)                \
    X(void *, CreateKernel, void *, const char *, int *)                                           \
    X(int, SetKernelArg, void *, uint32_t, size_t, const void *)                                   \
    X(void *, CreateBuffer, void *, uint64_t, size_t, void *, int *)                               \
    X(void *, CreateSubBuffer, void *, uint64_t, uint32_t, const void *, int *)                    \
    X(void *, CreateImage, void *, uint64_t, const uint32_t *, const void *, void *, int *)        \
    X(int, GetSupportedImageFormats, void *, uint64_t, uint32_t, uint32_t, void *, uint32_t *)     \
    X(int, EnqueueNDRangeKernel, void *, void *, uint32_t, const size_t *, const size_t *,         \
      const size_t *, PC_CL_EVENTS)                                                                \
    X(int, EnqueueReadBuffer, void *, void *, uint32_t, size_t, size_t, void *, PC_CL_EVENTS)      \
    X(int, EnqueueReadImage, void *, void *, uint32_t, const size_t *, const size_t *, size_t,     \
      size_t, void *, PC_CL_EVENTS)                                                                \
    X(int, Finish, void *)                                                                         \
    X(int, ReleaseMemObject, void *)
#define PC_CL_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);

static struct { PC_CL_CALLS(PC_CL_DECLARE) } pc_cl;

/* What stands on the device for one block: an image, or a buffer and the part that kernels get. */
typedef struct {
    void *whole, *given;
    const padcheck_tensor *image;
} pc_cl_memory;

static const struct { const char *dtype; uint32_t channel; } pc_cl_formats[] = {
    {"int8", 0x10D7},  {"int16", 0x10D8},  {"int32", 0x10D9},   {"uint8", 0x10DA},
    {"uint16", 0x10DB}, {"uint32", 0x10DC}, {"float16", 0x10DD}, {"float32", 0x10DE},
};
static struct { const char *source; char *words; void *kernel; } pc_cl_built[PC_CL_MAX_KERNELS];
static void *pc_cl_device, *pc_cl_context, *pc_cl_queue, *pc_cl_chosen;
static pc_cl_memory *pc_cl_memories;
static uint32_t pc_cl_next_argument;
static char pc_cl_error[PC_LONGEST_TEXT];

/* Keeps the first error. Returns whether there has been none. */
static inline int pc_cl_is_well(int status, const char *call)
{
    /* padcheck knows these two by name, as a variant that does not fit. */
    const char *name = status == -54 || status == -55 ? ", INVALID_WORK_GROUP_SIZE" : "";
    if (status && !*pc_cl_error)
        snprintf(pc_cl_error, sizeof pc_cl_error, "%s failed with %d%s", call, status, name);
    return !*pc_cl_error;
}

static inline void *pc_cl_build(const char *source, const char *name, const char *options)
{
    static char log[1 << 16];
    int status;
    void *program = pc_cl.CreateProgramWithSource(pc_cl_context, 1, &source, NULL, &status);
    if (!pc_cl_is_well(status, "clCreateProgramWithSource"))
        return NULL;
    if (pc_cl.BuildProgram(program, 1, &pc_cl_device, options, NULL, NULL)) {
        pc_cl.GetProgramBuildInfo(program, pc_cl_device, PC_CL_BUILD_LOG, sizeof log, log, NULL);
        snprintf(pc_cl_error, sizeof pc_cl_error, "the kernel does not build\n%.1900s", log);
        return NULL;
    }
    void *kernel = pc_cl.CreateKernel(program, name, &status);
    return pc_cl_is_well(status, "clCreateKernel") ? kernel : NULL;
}

static inline void padcheck_cl_kernel(const char *source, const char *name, const char *options)
{
    char words[1000];
    int at = 0;
    snprintf(words, sizeof words, "%s %s", name, options);
    while (at + 1 < PC_CL_MAX_KERNELS && pc_cl_built[at].kernel &&
           (pc_cl_built[at].source != source || strcmp(pc_cl_built[at].words, words)))
        at++;
    if (!pc_cl_built[at].kernel || at + 1 == PC_CL_MAX_KERNELS) { /* the last is never kept */
        free(pc_cl_built[at].words);
        pc_cl_built[at].source = source;
        pc_cl_built[at].words = strdup(words);
        pc_cl_built[at].kernel = pc_cl_build(source, name, options);
    }
    pc_cl_chosen = pc_cl_built[at].kernel;
    pc_cl_next_argument = 0;
}

static inline void padcheck_cl_value(const void *bytes, size_t size)
{
    if (!*pc_cl_error)
        pc_cl_is_well(pc_cl.SetKernelArg(pc_cl_chosen, pc_cl_next_argument++, size, bytes),
                      "clSetKernelArg");
}

static inline void padcheck_cl_int(int64_t number)
{
    int32_t narrow = (int32_t)number;
    padcheck_cl_value(&narrow, sizeof narrow);
}

static inline unsigned char *pc_cl_start_of(const padcheck_tensor *tensor)
{
    return (unsigned char *)tensor->data - tensor->offset * (int64_t)tensor->itemsize;
}

static inline size_t pc_cl_block_of(const padcheck_tensor *tensor)
{
    size_t at = 0;
    while ((uintptr_t)pc_cl_start_of(tensor) - (uintptr_t)pc_blocks[at].pages > pc_blocks[at].size)
        at++;
    if (!pc_cl_memories)
        pc_cl_memories = (pc_cl_memory *)calloc(pc_block_count, sizeof *pc_cl_memories);
    return at;
}

static inline void padcheck_cl_buffer(const padcheck_tensor *tensor)
{
    size_t at = pc_cl_block_of(tensor);
    pc_cl_memory *memory = &pc_cl_memories[at];
    size_t region[2] = {(size_t)(pc_cl_start_of(tensor) - pc_blocks[at].pages),
                        (size_t)tensor->allocation * tensor->itemsize};
    int status;
    if (!memory->whole && region[1]) {
        memory->whole = pc_cl.CreateBuffer(pc_cl_context, PC_CL_READ_WRITE | PC_CL_COPY_HOST,
                                           pc_blocks[at].size, pc_blocks[at].pages, &status);
        if (pc_cl_is_well(status, "clCreateBuffer"))
            memory->given = pc_cl.CreateSubBuffer(memory->whole, 0, PC_CL_REGION, region, &status);
        pc_cl_is_well(status, "clCreateSubBuffer");
    }
    padcheck_cl_value(&memory->given, sizeof memory->given);
}

static inline void padcheck_cl_image(const padcheck_tensor *tensor)
{
    size_t at = pc_cl_block_of(tensor);
    pc_cl_memory *memory = &pc_cl_memories[at];
    pc_cl_image_description description = {
        PC_CL_IMAGE_2D, (size_t)tensor->shape[1], (size_t)tensor->shape[0], 0, 0, 0, 0, 0, 0, NULL};
    uint32_t format[2] = {PC_CL_RGBA, 0};
    int status;
    for (size_t i = 0; i < sizeof pc_cl_formats / sizeof *pc_cl_formats; i++)
        if (!strcmp(pc_cl_formats[i].dtype, tensor->dtype))
            format[1] = pc_cl_formats[i].channel;
    if (!memory->given) {
        memory->image = tensor;
        memory->given = pc_cl.CreateImage(pc_cl_context, PC_CL_READ_WRITE | PC_CL_COPY_HOST, format,
                                          &description, tensor->data, &status);
        pc_cl_is_well(status, "clCreateImage");
    }
    padcheck_cl_value(&memory->given, sizeof memory->given);
}

static inline void padcheck_cl_launch(unsigned rank, const size_t *global, const size_t *local)
{
    if (!*pc_cl_error)
        pc_cl_is_well(pc_cl.EnqueueNDRangeKernel(pc_cl_queue, pc_cl_chosen, rank, NULL, global,
                                                 local, 0, NULL, NULL),
                      "clEnqueueNDRangeKernel");
}

static inline int pc_cl_read_back(const pc_cl_memory *memory, const pc_block *block)
{
    if (memory->whole)
        return pc_cl.EnqueueReadBuffer(pc_cl_queue, memory->whole, 1, 0, block->size, block->pages,
                                       0, NULL, NULL);
    const size_t origin[3] = {0, 0, 0};
    const size_t region[3] = {(size_t)memory->image->shape[1], (size_t)memory->image->shape[0], 1};
    return pc_cl.EnqueueReadImage(pc_cl_queue, memory->given, 1, origin, region, 0, 0,
                                  memory->image->data, 0, NULL, NULL);
}

static inline const char *padcheck_cl_finish(void)
{
    static char told[sizeof pc_cl_error];
    pc_cl_is_well(pc_cl.Finish(pc_cl_queue), "clFinish");
    for (size_t at = 0; pc_cl_memories && at < pc_block_count; at++) {
        const pc_cl_memory *memory = &pc_cl_memories[at];
        if (memory->given) {
            pc_cl_is_well(pc_cl_read_back(memory, &pc_blocks[at]), "reading back");
            pc_cl.ReleaseMemObject(memory->given);
        }
        if (memory->whole)
            pc_cl.ReleaseMemObject(memory->whole);
    }
    free(pc_cl_memories);
    pc_cl_memories = NULL;
    strcpy(told, pc_cl_error);
    *pc_cl_error = 0;
    return *told ? told : NULL;
}

static inline int pc_cl_load(void)
{
    const char *given = getenv("PADCHECK_CL_LIBRARY");
    const char *paths[] = {given, "libOpenCL.so.1", "libOpenCL.so", "/vendor/lib64/libOpenCL.so",
                           "/vendor/lib64/egl/libGLES_mali.so", "/vendor/lib64/libPVROCL.so"};
    void *library = NULL;
    for (size_t i = !given; !library && i < (given ? 1 : sizeof paths / sizeof *paths); i++)
        library = dlopen(paths[i], RTLD_NOW);
    int is_whole = library != NULL;
#define PC_CL_FIND(result, name, ...)                                                              \
    is_whole = is_whole && (pc_cl.name = (result(*)(__VA_ARGS__))dlsym(library, "cl" #name));
    PC_CL_CALLS(PC_CL_FIND)
    return is_whole;
}

static inline void *pc_cl_choose_device(void)
{
    const char *wanted = getenv("PADCHECK_CL_DEVICE");
    void *platforms[16], *devices[16], *first = NULL;
    uint32_t platform_count = 0;
    pc_cl.GetPlatformIDs(16, platforms, &platform_count);
    for (uint32_t p = 0; p < platform_count && p < 16; p++) {
        uint32_t count = 0;
        pc_cl.GetDeviceIDs(platforms[p], 0xFFFFFFFF, 16, devices, &count);
        for (uint32_t d = 0; d < count && d < 16; d++) {
            char name[256] = "";
            uint64_t type = 0;
            pc_cl.GetDeviceInfo(devices[d], PC_CL_NAME, sizeof name, name, NULL);
            pc_cl.GetDeviceInfo(devices[d], PC_CL_TYPE, sizeof type, &type, NULL);
            if (wanted ? strstr(name, wanted) != NULL : (type & PC_CL_GPU) != 0)
                return devices[d];
            first = first || wanted ? first : devices[d];
        }
    }
    return first;
}

/* The greatest width and height, and then the types. */
static inline void pc_cl_describe_images(void)
{
    uint32_t formats[512][2], count = 0, has_images = 0;
    size_t width = 0, height = 0;
    char text[200];
    pc_cl.GetDeviceInfo(pc_cl_device, PC_CL_HAS_IMAGES, sizeof has_images, &has_images, NULL);
    pc_cl.GetDeviceInfo(pc_cl_device, PC_CL_MAX_WIDTH, sizeof width, &width, NULL);
    pc_cl.GetDeviceInfo(pc_cl_device, PC_CL_MAX_HEIGHT, sizeof height, &height, NULL);
    pc_cl.GetSupportedImageFormats(pc_cl_context, PC_CL_READ_WRITE, PC_CL_IMAGE_2D, 512, formats,
                                   &count);
    int size = snprintf(text, sizeof text, "%zu %zu", width, height);
    for (size_t i = 0; i < sizeof pc_cl_formats / sizeof *pc_cl_formats; i++) {
        int is_there = 0;
        for (uint32_t f = 0; f < count && f < 512; f++)
            is_there |= formats[f][0] == PC_CL_RGBA && formats[f][1] == pc_cl_formats[i].channel;
        if (is_there)
            size += sprintf(text + size, " %s", pc_cl_formats[i].dtype);
    }
    if (has_images)
        padcheck_describe("images", text);
}

static inline int padcheck_cl_serve(padcheck_function function)
{
    char name[256] = "", driver[256] = "";
    int status = 1;
    pc_take_streams(); /* before a driver can print */
    if (pc_cl_load() && (pc_cl_device = pc_cl_choose_device()))
        pc_cl_context = pc_cl.CreateContext(NULL, 1, &pc_cl_device, NULL, NULL, &status);
    if (!status)
        pc_cl_queue = pc_cl.CreateCommandQueue(pc_cl_context, pc_cl_device, 0, &status);
    if (status) {
        fputs("There is no OpenCL library, or no such device, or it does not start.\n", stderr);
        return 1;
    }
    pc_cl.GetDeviceInfo(pc_cl_device, PC_CL_NAME, sizeof name, name, NULL);
    pc_cl.GetDeviceInfo(pc_cl_device, PC_CL_DRIVER, sizeof driver, driver, NULL);
    padcheck_describe("guards", "none"); /* the kernel works on copies of the guarded pages */
    pc_cl_describe_images();
    padcheck_describe("device", name);
    padcheck_describe("driver", driver);
    return padcheck_serve(function);
}

#endif
