#include "compare/host_pool.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <future>
#include <map>

#include "device/opencl/copy_pool.hpp"
#include "device/opencl/discovery.hpp"
#include "io/jobfile/file_job.hpp"
#include "pdlb/error.hpp"

namespace pdlb::bench {
namespace {

/// Devices round differently, and an ill-conditioned job magnifies that. A wrong or missing result is off by about 1.
constexpr double tolerance = 1e-2;

template <class Item, class Action>
void for_each_in_parallel(std::vector<Item>& items, const Action& action) {
    std::atomic<std::size_t> next = 0;
    std::vector<std::future<void>> threads;
    threads.reserve(usable_cores());
    for (unsigned thread = 0; thread < usable_cores(); ++thread) {
        threads.push_back(std::async(std::launch::async, [&] {
            for (std::size_t index = next++; index < items.size(); index = next++) action(items[index]);
        }));
    }
    for (auto& thread : threads) thread.get();
}

template <class Real>
double relative_error(std::span<const std::byte> got, std::span<const std::byte> expected) {
    double difference = 0;
    double size = 0;
    for (std::size_t offset = 0; offset < got.size(); offset += sizeof(Real)) {
        Real one;
        Real other;
        std::memcpy(&one, &got[offset], sizeof one);
        std::memcpy(&other, &expected[offset], sizeof other);
        difference += double(one - other) * double(one - other);
        size += double(other) * double(other);
    }
    return difference == 0 ? 0 : std::sqrt(difference / size);
}

double error_between(Scalar scalar, std::span<const std::byte> got, std::span<const std::byte> expected) {
    if (std::memcmp(got.data(), expected.data(), got.size()) == 0) return 0;
    if (scalar == Scalar::f32) return relative_error<float>(got, expected);
    return scalar == Scalar::f64 ? relative_error<double>(got, expected) : 1;
}

const Source* source_of(const BufferSpec& buffer) {
    if (const auto* own = std::get_if<std::shared_ptr<const Source>>(&buffer.contents)) return own->get();
    const auto* shared = std::get_if<std::shared_ptr<SharedData>>(&buffer.contents);
    return shared != nullptr ? (*shared)->source().get() : nullptr;
}

}  // namespace

HostPool::HostPool(const io::JobFile& file) {
    std::vector<const ProgramSource*> programs;
    for (io::PreparedJob& job : io::load_jobs(file)) {
        const auto refuse = [&](std::string_view why) {
            return InputError(fmt::format("job '{}': {}", job.spec.name, why));
        };
        if (!job.error.empty()) throw refuse(job.error);
        const JobProfile profile = trace_steps(job.spec);
        if (!file.entries[jobs_.size()].needs.empty() || profile.swaps > 0 || profile.launches == 0) {
            throw refuse("the baselines run only independent jobs that launch a kernel and swap no buffers");
        }
        borrow_buffers(job.spec);
        programs.push_back(job.spec.program.get());
        jobs_.push_back({job.spec, trace_steps(job.spec)});
    }
    const auto analyses = kernel::Analyzer(Home::from_environment()).analyze(programs);
    for (std::size_t index = 0; index < jobs_.size(); ++index) {
        if (!analyses[index]->error.empty()) throw InputError(analyses[index]->error);
        jobs_[index].analysis = analyses[index];
    }
}

void HostPool::borrow_buffers(JobSpec& job) {
    static device::CopyPool copy_pool(usable_cores());
    job.deliver = nullptr;
    for (BufferIndex index = 0; index < job.buffers.size(); ++index) {
        BufferSpec& buffer = job.buffers[index];
        const Source* source = source_of(buffer);
        const bool is_result = std::exchange(buffer.delivered, false);
        if (buffer.bytes == 0 || (source == nullptr && !is_result)) continue;

        std::vector<std::byte>& memory = memory_.emplace_back(buffer.bytes);
        if (source != nullptr) {
            copy_pool.read(*source, 0, memory);
        } else {
            job.steps.insert(job.steps.begin(),
                             FillStep{index, 0, buffer.bytes, std::get<Filled>(buffer.contents).pattern});
        }
        if (is_result) {
            results_.push_back({fmt::format("job '{}', buffer '{}'", job.name, buffer.name), buffer.type->scalar,
                                memory, source != nullptr ? memory : std::vector<std::byte>()});
        }
        buffer.contents = Borrowed{memory.data(), source != nullptr, is_result};
    }
}

std::vector<const HostJob*> HostPool::smallest_jobs() const {
    std::map<Digest, const HostJob*> by_program;
    for (const HostJob& job : jobs_) {
        const HostJob*& smallest = by_program[job.spec.program->digest];
        if (smallest == nullptr || job.profile.memory < smallest->profile.memory) smallest = &job;
    }
    std::vector<const HostJob*> smallest;
    smallest.reserve(by_program.size());
    for (const auto& [digest, job] : by_program) smallest.push_back(job);
    return smallest;
}

void HostPool::reset() {
    for_each_in_parallel(results_, [](Result& result) {
        if (result.initial.empty()) {
            std::memset(result.bytes.data(), 0xFF, result.bytes.size());
        } else {
            std::memcpy(result.bytes.data(), result.initial.data(), result.bytes.size());
        }
    });
}

void HostPool::check(const std::string& contender) {
    if (reference_.empty()) reference_ = contender;
    for_each_in_parallel(results_, [&](Result& result) {
        if (result.expected.empty()) result.expected.assign(result.bytes.begin(), result.bytes.end());
        const double error = error_between(result.scalar, result.bytes, result.expected);
        if (error <= tolerance) return;
        throw Error(fmt::format("{}: the result of {} differs from that of {} by {:.2g} of its size", result.name,
                                contender, reference_, error));
    });
}

}  // namespace pdlb::bench
