// An agent for the Arm Compute Library's NEON Pad, FillBorder and Concatenate.

#include "padcheck_agent.h"

#include <deque>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include <arm_compute/runtime/NEON/NEScheduler.h>
#include <arm_compute/runtime/NEON/functions/NEConcatenateLayer.h>
#include <arm_compute/runtime/NEON/functions/NEFillBorder.h>
#include <arm_compute/runtime/NEON/functions/NEPadLayer.h>
#include <arm_compute/runtime/Tensor.h>

using namespace arm_compute;

namespace {

const std::map<std::string, DataType> types = {
    {"uint8", DataType::U8},         {"int8", DataType::S8},
    {"uint16", DataType::U16},       {"int16", DataType::S16},
    {"uint32", DataType::U32},       {"int32", DataType::S32},
    {"float16", DataType::F16},      {"float32", DataType::F32},
    {"qasymm8", DataType::QASYMM8},  {"qasymm8_signed", DataType::QASYMM8_SIGNED},
};

struct Unsupported {};

void require_valid(const Status &status)
{
    if (!status)
        throw Unsupported();
}

// A library tensor on padcheck's guarded memory. The library counts axes from the last.
class Imported : public Tensor {
public:
    explicit Imported(const padcheck_tensor &given, PaddingSize halo = PaddingSize(0)) : given(given)
    {
        TensorShape shape;
        for (int axis = 0; axis < given.rank; axis++)
            shape.set(axis, given.shape[given.rank - 1 - axis]);
        QuantizationInfo quantization;
        if (given.scale)
            quantization = QuantizationInfo(given.scale, given.zero_point);
        TensorInfo described(shape, 1, types.at(given.dtype), quantization);
        described.extend_padding(halo);
        allocator()->init(described);
    }

    // After configure(), which is where an older kernel asks for a halo that the case lacks.
    void attach()
    {
        if (info()->total_size() != given.allocation * given.itemsize)
            throw Unsupported();
        char *start = static_cast<char *>(given.data) - given.offset * given.itemsize;
        allocator()->import_memory(start).throw_if_error();
    }

private:
    const padcheck_tensor &given;
};

PixelValue constant_of(const padcheck_case *c)
{
    PixelValue constant;
    memcpy(static_cast<void *>(&constant.value), padcheck_bytes(c, "constant"),
           c->outputs[0].itemsize);
    return constant;
}

void pad(const padcheck_case *c)
{
    Imported source(c->inputs[0]), output(c->outputs[0]);
    const int64_t *amounts = padcheck_integers(c, "padding");
    PaddingList padding;
    for (int axis = c->inputs[0].rank - 1; axis >= 0; axis--)
        padding.emplace_back(amounts[2 * axis], amounts[2 * axis + 1]);
    PaddingMode mode = padcheck_is(c, "mode", "constant")  ? PaddingMode::CONSTANT
                       : padcheck_is(c, "mode", "reflect") ? PaddingMode::REFLECT
                                                           : PaddingMode::SYMMETRIC;
    require_valid(NEPadLayer::validate(source.info(), output.info(), padding, constant_of(c), mode));
    NEPadLayer layer;
    layer.configure(&source, &output, padding, constant_of(c), mode);
    source.attach();
    output.attach();
    layer.run();
}

// For a tensor that is dense but for the halo around each plane.
PaddingSize halo_of(const padcheck_tensor &given)
{
    int64_t height = given.shape[given.rank - 2], width = given.shape[given.rank - 1];
    int64_t pitch = given.strides[given.rank - 2], planes = given.size / (height * width);
    int64_t top = given.offset / pitch, left = given.offset % pitch;
    int64_t rows = given.allocation / planes / pitch;
    return PaddingSize(top, pitch - width - left, rows - height - top, left);
}

// NEFillBorder takes one width for all sides, so this runs its kernel.
void fill_border(const padcheck_case *c)
{
    Imported tensor(c->outputs[0], halo_of(c->outputs[0]));
    const int64_t *sides = padcheck_integers(c, "border");
    BorderMode mode = padcheck_is(c, "mode", "constant")    ? BorderMode::CONSTANT
                      : padcheck_is(c, "mode", "replicate") ? BorderMode::REPLICATE
                                                            : BorderMode::UNDEFINED;
    NEFillBorderKernel kernel;
    kernel.configure(&tensor, BorderSize(sides[0], sides[1], sides[2], sides[3]), mode,
                     constant_of(c));
    tensor.attach();
    NEScheduler::get().schedule(&kernel, Window::DimZ);
}

void concatenate(const padcheck_case *c)
{
    Imported output(c->outputs[0]);
    std::deque<Imported> sources;
    std::vector<const ITensor *> tensors;
    std::vector<const ITensorInfo *> infos;
    for (int i = 0; i < c->input_count; i++) {
        sources.emplace_back(c->inputs[i]);
        tensors.push_back(&sources.back());
        infos.push_back(sources.back().info());
    }
    size_t axis = c->outputs[0].rank - 1 - padcheck_integer(c, "axis");
    require_valid(NEConcatenateLayer::validate(infos, output.info(), axis));
    NEConcatenateLayer layer;
    layer.configure(tensors, &output, axis);
    for (Imported &source : sources)
        source.attach();
    output.attach();
    layer.run();
}

const char *run(const padcheck_case *c)
{
    static const std::map<std::string, void (*)(const padcheck_case *)> operators = {
        {"pad", pad}, {"fill_border", fill_border}, {"concatenate", concatenate}};
    static std::string error;
    try {
        operators.at(c->op)(c);
        return nullptr;
    } catch (const Unsupported &) {
        return PADCHECK_UNSUPPORTED;
    } catch (const std::exception &thrown) {
        error = thrown.what();
        return error.c_str();
    }
}

} // namespace

int main()
{
    NEScheduler::get().set_num_threads(1); // padcheck starts an agent for each core
    return padcheck_serve(run);
}
