#include "pdlb/job.hpp"

#include <fmt/core.h>

#include "api/job_draft.hpp"
#include "api/job_state.hpp"

namespace pdlb {
namespace {

/// Makes a step of host code: what it reads comes from the device first, and what it writes goes there afterwards.
class HostAccess {
public:
    HostAccess(detail::JobDraft& draft, const std::vector<Memory>& ranges) {
        for (const Memory& memory : ranges) uses_.push_back({draft.buffer_for(memory), memory});
    }

    void run(core::StepRunner& runner, const std::function<void()>& code) const {
        for (const auto& [buffer, memory] : uses_) {
            if (!memory.is_read) continue;
            runner.read(buffer, 0, {const_cast<std::byte*>(memory.bytes.data()), memory.bytes.size()});
        }
        runner.call([&](const core::NativeHandles&) { code(); });
        for (const Use& use : uses_) {
            if (use.memory.is_written) runner.write(use.buffer, 0, use.memory.bytes);
        }
    }

private:
    struct Use {
        core::BufferIndex buffer;
        Memory memory;
    };
    std::vector<Use> uses_;
};

}  // namespace

Shared::Shared(const Memory& memory, std::shared_ptr<const void> owner)
    : state_(std::make_shared<detail::SharedState>()) {
    auto source = std::make_shared<core::MemorySource>(memory.bytes, std::move(owner));
    state_->buffer = {"shared", detail::data_type_of(memory.element), memory.bytes.size(),
                      std::make_shared<core::SharedData>(std::move(source)), true};
}

Job::Job() : draft_(std::make_unique<detail::JobDraft>()) {}

Job::Job(const Program& program) : Job() {
    draft_->submission.job.program = program.source_;
}

Job::Job(Job&&) noexcept = default;
Job& Job::operator=(Job&&) noexcept = default;
Job::~Job() = default;

detail::JobDraft& Job::draft() {
    if (!draft_) throw InputError("this job has been submitted or moved from: make a new one");
    return *draft_;
}

Job& Job::name(std::string name) {
    draft().submission.job.name = std::move(name);
    return *this;
}

Job& Job::device(std::string selector) {
    draft().submission.job.device = std::move(selector);
    return *this;
}

Job& Job::after(const JobHandle& earlier) {
    draft().submission.after.push_back(earlier.state().ticket);
    return *this;
}

std::size_t Job::buffer_of(const Argument& argument) {
    if (const auto* memory = std::get_if<Memory>(&argument.value_)) return draft().buffer_for(*memory);
    if (const auto* shared = std::get_if<Shared>(&argument.value_)) return draft().buffer_for(shared->state_);
    const auto* scratch = std::get_if<ScratchBuffer>(&argument.value_);
    if (scratch == nullptr) throw InputError("only ranges, scratch and shared data are buffers");
    if (scratch->job_ != draft().serial)
        throw InputError("this scratch buffer is another job's: pass it on with keep()");
    return scratch->buffer_;
}

Job& Job::launch_with(std::string kernel, const Range& range, std::span<const Argument> arguments) {
    if (draft().submission.job.name.empty()) name(kernel);
    core::Launch launch{std::move(kernel),
                        {range.global_.sizes, range.global_.count},
                        {range.local_.sizes, range.local_.count},
                        {range.offset_.sizes, range.offset_.count}};
    launch.arguments.reserve(arguments.size());
    for (const Argument& argument : arguments) {
        if (const auto* number = std::get_if<Argument::Number>(&argument.value_)) {
            launch.arguments.emplace_back(core::NumberArgument{{number->value}, data_type_of(number->type), true});
        } else if (const auto* bytes = std::get_if<std::vector<std::byte>>(&argument.value_)) {
            launch.arguments.emplace_back(core::BytesArgument{*bytes});
        } else if (const auto* memory = std::get_if<Local>(&argument.value_)) {
            launch.arguments.emplace_back(core::LocalArgument{memory->bytes});
        } else {
            launch.arguments.emplace_back(core::BufferArgument{buffer_of(argument)});
        }
    }
    draft().steps.emplace_back([launch = std::move(launch)](core::StepRunner& runner) { runner.launch(launch); });
    return *this;
}

ScratchBuffer Job::add_scratch(detail::ElementType element, std::size_t count) {
    if (count > SIZE_MAX / element.size) throw InputError(fmt::format("no memory can hold {} scratch elements", count));
    return {draft().serial, draft().add_buffer(element, count * element.size, core::Filled{})};
}

Shared Job::keep(const ScratchBuffer& buffer) {
    core::BufferSpec& spec = draft().submission.job.buffers[buffer_of(buffer)];
    if (!spec.publish) spec.publish = std::make_shared<core::SharedData>();
    auto state = std::make_shared<detail::SharedState>();
    state->buffer = {"kept", spec.type, spec.bytes, spec.publish, true};
    state->is_result = true;
    draft().results_made.push_back(state);
    return Shared(std::move(state));
}

Job& Job::add_host_code(std::function<void()> code, const std::vector<Memory>& memory) {
    draft().steps.emplace_back([access = HostAccess(draft(), memory),
                                code = std::move(code)](core::StepRunner& runner) { access.run(runner, code); });
    return *this;
}

Job& Job::add_loop(std::function<bool()> condition, std::size_t max_passes, const std::function<void()>& add_steps,
                   const std::vector<Memory>& memory) {
    std::vector<core::Steps> earlier = std::exchange(draft().steps, {});
    add_steps();
    earlier.emplace_back([pass = draft().take_steps(), access = HostAccess(draft(), memory),
                          condition = std::move(condition), max_passes](core::StepRunner& runner) {
        for (std::size_t passes = 0;; ++passes) {
            bool goes_on = passes < std::min(max_passes, core::guessed_passes);  // Stands, in a rehearsal.
            access.run(runner, [&] { goes_on = condition(); });
            if (!goes_on) return;
            if (passes == max_passes) throw Error(fmt::format("a loop has not ended after {} passes", max_passes));
            pass(runner);
        }
    });
    draft().steps = std::move(earlier);
    return *this;
}

Job& Job::add_native_code(detail::NativeCode code, std::span<const Argument> buffers) {
    std::vector<core::BufferIndex> indices;
    for (const Argument& buffer : buffers) indices.push_back(buffer_of(buffer));
    draft().steps.emplace_back([code = std::move(code), indices](core::StepRunner& runner) {
        runner.call([&](const core::NativeHandles& handles) {
            std::vector<void*> memory;
            memory.reserve(indices.size());
            for (const core::BufferIndex index : indices) memory.push_back(handles.buffers[index]);
            code(handles.context, handles.device, handles.queue, memory);
        });
    });
    return *this;
}

}  // namespace pdlb
