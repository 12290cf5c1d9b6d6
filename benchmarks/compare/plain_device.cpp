#include "compare/plain_device.hpp"

#include "device/opencl/commands.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"

namespace pdlb::bench {
namespace {

cl::CommandQueue new_queue_on(const device::FoundDevice& found) {
    const cl::Device device(found.handle, true);
    return {cl::Context(device), device};
}

}  // namespace

device::FoundDevice first_device(const std::string& kind) {
    return device::select_devices(device::discover_devices(), {kind}).front();
}

class PlainDevice::Steps final : public StepRunner {
public:
    Steps(PlainDevice& device, const HostJob& job, std::span<const cl::Buffer> buffers)
        : device_(device), queue_(device.queue_), job_(job), buffers_(buffers) {}

    void launch(const Launch& launch) override {
        if (launch.global.count() == 0) return;
        cl::Kernel& kernel = device_.kernels_.at({job_.spec.program->digest, launch.kernel});
        device::set_arguments(kernel, launch, job_.analysis->find(launch.kernel)->signature,
                              [&](BufferIndex buffer) -> const cl::Buffer& { return buffers_[buffer]; });
        queue_.enqueueNDRangeKernel(kernel, device::as_range(launch.offset), device::as_range(launch.global),
                                    device::as_range(launch.local));
    }
    void fill(BufferIndex buffer, std::size_t offset, std::size_t size, std::span<const std::byte> pattern) override {
        device::enqueue_fill(queue_, buffers_[buffer], offset, size, pattern);
    }
    void copy(BufferIndex from, std::size_t from_offset, BufferIndex to, std::size_t to_offset,
              std::size_t size) override {
        if (size > 0) queue_.enqueueCopyBuffer(buffers_[from], buffers_[to], from_offset, to_offset, size);
    }
    void read(BufferIndex buffer, std::size_t offset, std::span<std::byte> out) override {
        queue_.enqueueReadBuffer(buffers_[buffer], CL_TRUE, offset, out.size(), out.data());
    }
    void swap(BufferIndex, BufferIndex) override { refuse(); }
    void write(BufferIndex, std::size_t, std::span<const std::byte>) override { refuse(); }
    void call(const std::function<void(const NativeHandles&)>&) override { refuse(); }
    bool is_tracing() const override { return false; }

private:
    static void refuse() { throw std::logic_error("a HostPool has no job with such a step"); }

    PlainDevice& device_;
    const cl::CommandQueue& queue_;
    const HostJob& job_;
    std::span<const cl::Buffer> buffers_;
};

PlainDevice::PlainDevice(const HostPool& pool, const device::FoundDevice& device)
    : PlainDevice(pool, new_queue_on(device)) {
    works_in_place_ = device.info.shares_host_memory;
    for (const HostJob* job : pool.smallest_jobs()) run(*job);
}

PlainDevice::PlainDevice(const HostPool& pool, cl::CommandQueue queue)
    : queue_(std::move(queue)), context_(queue_.getInfo<CL_QUEUE_CONTEXT>()) {
    for (const HostJob* job : pool.smallest_jobs()) {
        const ProgramSource& source = *job->spec.program;
        cl::Program program(context_, source.text);
        program.build(join(source.options, " ").c_str());
        for (const kernel::KernelAnalysis& kernel : job->analysis->kernels) {
            kernels_[{source.digest, kernel.signature.name}] = cl::Kernel(program, kernel.signature.name.c_str());
        }
    }
}

cl::Buffer PlainDevice::make_buffer(const BufferSpec& spec) const {
    if (spec.bytes == 0) return {};
    const auto* host = std::get_if<Borrowed>(&spec.contents);
    if (works_in_place_ && host != nullptr && (host->output || spec.readonly)) {
        return {context_, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, spec.bytes, host->data};
    }
    cl::Buffer buffer(context_, CL_MEM_READ_WRITE, spec.bytes);
    if (host != nullptr && host->input) queue_.enqueueWriteBuffer(buffer, CL_FALSE, 0, spec.bytes, host->data);
    return buffer;
}

void PlainDevice::enqueue_steps(const HostJob& job, std::span<const cl::Buffer> buffers) {
    Steps steps(*this, job, buffers);
    for (BufferIndex index = 0; index < buffers.size(); ++index) {
        const BufferSpec& spec = job.spec.buffers[index];
        if (const auto* filled = std::get_if<Filled>(&spec.contents)) steps.fill(index, 0, spec.bytes, filled->pattern);
    }
    run_steps(job.spec.steps, steps);
}

void PlainDevice::run(const HostJob& job, double* kernels_s) {
    std::vector<cl::Buffer> buffers;
    buffers.reserve(job.spec.buffers.size());
    for (const BufferSpec& spec : job.spec.buffers) buffers.push_back(make_buffer(spec));
    enqueue_steps(job, buffers);
    if (kernels_s != nullptr) {  // Again, now that the driver has really allocated the buffers.
        queue_.finish();
        Stopwatch watch;
        enqueue_steps(job, buffers);
        queue_.finish();
        *kernels_s = watch.lap();
    }
    for (BufferIndex index = 0; index < buffers.size(); ++index) {
        const BufferSpec& spec = job.spec.buffers[index];
        const auto* host = std::get_if<Borrowed>(&spec.contents);
        if (host != nullptr && host->output)
            queue_.enqueueReadBuffer(buffers[index], CL_FALSE, 0, spec.bytes, host->data);
    }
    queue_.finish();
}

}  // namespace pdlb::bench
