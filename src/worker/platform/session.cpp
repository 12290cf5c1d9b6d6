#include "worker/platform/session.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

#include "support/child_process.hpp"
#include "support/clock.hpp"
#include "support/log.hpp"
#include "support/overloaded.hpp"
#include "support/spin_wait.hpp"
#include "support/text.hpp"
#include "worker/platform/queries.hpp"

namespace pdlb::worker::platform {
namespace {

using service::Isolation;
using Reason = service::Leave::Reason;

constexpr std::size_t calls_between_checks = 256;
constexpr std::size_t max_programs_with_kernels = 128;
constexpr std::size_t max_recorded_sources = 64;
constexpr double idle_after_s = 3;

/// Adds the seconds of its scope to a sum.
class Timed {
public:
    explicit Timed(double& sum_s) : sum_s_(sum_s) {}
    Timed(const Timed&) = delete;
    Timed& operator=(const Timed&) = delete;
    ~Timed() { sum_s_ += watch_.lap(); }

private:
    double& sum_s_;
    Stopwatch watch_;
};

/// For the exception that is being handled.
std::string describe_failure() {
    try {
        throw;
    } catch (const cl::Error& error) {
        return "the device has refused a command: " + device::describe(error);
    } catch (const std::bad_alloc&) {
        return "the host is out of memory";
    } catch (const std::exception& error) {
        return error.what();
    }
}

const void* identity_of(const ClientProgram& program) {
    return program.built ? static_cast<const void*>(program.built.get()) : &program;
}

}  // namespace

Session::Session(SharedDevice& device, service::ServeClient start, Descriptors descriptors)
    : device_(device),
      start_(std::move(start)),
      saved_file_(std::move(descriptors.saved)),
      service_(std::move(descriptors.service)),
      client_(std::move(descriptors.client), max_call_bytes),
      client_data_(start_.process, std::move(descriptors.memory), client_.descriptor()),
      grant_{start_.bytes, start_.isolation} {}

bool Session::serve() {
    std::optional<Call> call;
    std::optional<service::SavedSession> saved = std::exchange(start_.saved, std::nullopt);
    try {
        try {
            if (saved) {
                call = std::exchange(saved->next, std::nullopt);
                restore(std::move(*saved), std::move(saved_file_));
            }
            for (;; call.reset()) {
                if (!call) call = next_call();
                const std::optional<Answer> answer = handle(*call);
                if (answer) client_.queue(*answer);
                if (answer && !client_.flush()) throw ClientGone();
            }
        } catch (const Leaving& leaving) {
            leave(leaving.reason, std::move(call));
            return stream_.close();
        } catch (const ClientGone&) {
            finish();
            retire_kernels(true);
        }
    } catch (const ClientGone&) {
        // It has ended during a transfer, whose data nobody needs.
    } catch (...) {
        usage_.failure = describe_failure();
    }
    service_.queue(service::FromSession(usage_));
    service_.flush();
    if (!usage_.failure.empty()) {
        client_.queue(Answer{.printed = std::move(progress_.printed), .failure = usage_.failure});
        client_.flush();
    }
    const bool is_usable = stream_.close();
    if (grant_.isolation != Isolation::none) device_.take_printed();  // The next session must not get it.
    return is_usable;
}

void Session::restore(service::SavedSession saved, Descriptor file) {
    ClientData contents(std::move(file));
    for (const Call& call : saved.calls) {
        if (const auto* command = std::get_if<Command>(&call)) {
            run(*command, contents);
        } else if (const cl_int status = handle(call).value().status; status != CL_SUCCESS) {
            throw Error(fmt::format("it had to move to another worker, which cannot make its objects ({})", status));
        }
    }
    memory_.drain();
    usage_ = {.data = {.memory = usage_.data.memory}};
    commands_ = saved.commands;
    progress_ = std::move(saved.progress);
    client_.add_unread(saved.unread);
}

void Session::leave(Reason reason, std::optional<Call> next) {
    if (is_pinned_) {
        throw Error(
            "it and other programs all wait for more of the device's memory, and its kernels' state cannot be set "
            "aside: "
            "run it alone, or raise --memory");
    }
    finish();
    const bool stays_in_memory = reason == Reason::isolation && memory_.bytes() < HostMemory::now().available_bytes / 8;
    const Descriptor file = stays_in_memory
                                ? file_in_memory("")
                                : duplicate(File::unnamed(std::filesystem::temp_directory_path()).descriptor());
    ClientData contents(duplicate(file.get()));
    service::SavedSession saved{{}, commands_, progress_, std::move(next), std::string(client_.unread())};
    memory_.save(contents, saved.calls);
    for (const auto& [id, program] : programs_) saved.calls.emplace_back(program->call);
    retire_kernels(true);
    service_.queue(service::FromSession(usage_));
    service_.attach(file.get());
    service_.queue(service::FromSession(service::Left{std::move(saved)}));
    service_.flush();
}

Call Session::next_call() {
    if (++calls_ % calls_between_checks == 0) obey_service();
    std::optional<Call> call = client_.next<Call>();
    if (call) return std::move(*call);
    stream_.flush();
    const auto has_call = [&] {
        if (!client_.receive(false)) throw ClientGone();
        return (call = client_.next<Call>()).has_value();
    };
    if (spin_until(has_call)) return std::move(*call);
    last_call_s_ = now_s();
    do {
        std::array<pollfd, 2> watched{{{client_.descriptor(), POLLIN, 0}, {service_.descriptor(), POLLIN, 0}}};
        poll(watched.data(), watched.size(), -1);
        if (watched[1].revents != 0) obey_service();
    } while (!has_call());
    last_call_s_ = HUGE_VAL;
    return std::move(*call);
}

void Session::obey_service() {
    if (!service_.receive(false)) throw ClientGone();
    while (const auto message = service_.next<service::ToSession>()) {
        const auto* order = std::get_if<service::Leave>(&*message);
        const bool is_idle = !is_pinned_ && now_s() > last_call_s_ + idle_after_s;
        if (order != nullptr && (order->reason != Reason::idleness || is_idle)) throw Leaving{order->reason};
        // Another session waits for memory, perhaps only for what this one was given to spare.
        if (order != nullptr && grant_.bytes > memory_.bytes()) return_unused_memory();
    }
}

/// Waits until the session may have that much memory and isolation. False if it can never have the memory.
bool Session::obtain(std::uint64_t bytes, Isolation isolation) {
    if (isolation == Isolation::complete)
        PDLB_LOG(debug, "worker", "process {} takes the private route", start_.process);
    service_.queue(service::FromSession(service::Need{bytes, std::max(isolation, grant_.isolation)}));
    service_.flush();
    while (const auto message = service_.await<service::ToSession>()) {
        const auto* order = std::get_if<service::Leave>(&*message);
        if (order != nullptr && order->reason == Reason::idleness) continue;
        if (order != nullptr) throw Leaving{order->reason};
        grant_ = std::get<service::Grant>(*message);
        return grant_.bytes >= bytes;
    }
    throw ClientGone();  // The service says so by closing its end.
}

/// For a session that gets state which cannot be saved. In a private worker, only a lack of memory could move it.
void Session::pin() {
    if (grant_.isolation != Isolation::complete) obtain(grant_.bytes, Isolation::complete);
    is_pinned_ = true;
}

void Session::create(std::uint64_t bytes, const std::function<void()>& make, Answer& answer) {
    const std::uint64_t total = memory_.bytes() + std::min(bytes, UINT64_MAX / 2);
    if (released_bytes_ > 0 && total + released_bytes_ > grant_.bytes) finish();
    if (total <= grant_.bytes || obtain(total, Isolation::none)) return make();
    // Its own driver would have given it this, so a program that ignores the status would go wrong only under pdlb.
    if (total <= device_.context().device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()) {
        throw Error(
            fmt::format("it needs {} on its device, which is more than one process may have: raise --memory, or "
                        "give it the direct route",
                        format_bytes(total)));
    }
    answer.status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

std::optional<Answer> Session::handle(const Call& call) {
    if (const auto* gone = std::get_if<Release>(&call)) {
        release(gone->id);
        return std::nullopt;
    }
    const auto* command = std::get_if<Command>(&call);
    const auto* launch = command != nullptr ? std::get_if<Launch>(&command->work) : nullptr;
    if (command != nullptr && (launch == nullptr || !launch->is_answered)) {
        run(*command, client_data_);
        ++commands_;
        return std::nullopt;
    }
    if (const auto* wait = std::get_if<Wait>(&call)) {
        if (wait->only_polls && !stream_.has_caught_up()) return Answer{};
        const Timed timed(usage_.timing.steps_s);
        usage_.data.waits += 1;
        finish();
        progress_.ended = commands_;
        return std::exchange(progress_, {});
    }
    if (const auto* unsupported = std::get_if<Unsupported>(&call)) {
        usage_.needs_driver = true;
        throw Error(fmt::format(
            "it has called {}, which only the device's own driver has. From now on it takes the direct route: run it "
            "again",
            unsupported->function));
    }
    if (released_bytes_ > 0 && stream_.is_idle()) released_bytes_ = 0;
    Answer answer;
    try {
        std::visit(Overloaded{[&](const Command& it) { run(it, client_data_); },
                              [&](const CreateBuffer& it) {
                                  create(
                                      it.size, [&] { memory_.create(it); }, answer);
                              },
                              [&](const CreateImage& it) {
                                  create(
                                      SessionMemory::bytes_of(it), [&] { memory_.create(it); }, answer);
                              },
                              [&](const Build& it) { build(it, answer); }, [&](const Query& it) { query(it, answer); },
                              [](const auto&) {}},
                   call);
    } catch (const cl::Error& error) {
        answer.status = error.err();
    } catch (const device::Refusal& refusal) {
        usage_.warnings.emplace_back(refusal.what());
        answer.status = CL_OUT_OF_RESOURCES;
    } catch (const std::bad_alloc&) {
        answer.status = CL_OUT_OF_HOST_MEMORY;
    }
    commands_ += command != nullptr ? 1 : 0;
    return answer;
}

void Session::build(const Build& call, Answer& answer) {
    // The driver reads a binary as trusted code.
    if (grant_.isolation != Isolation::complete && builder_.has_foreign_binary(call))
        obtain(grant_.bytes, Isolation::complete);
    const Timed timed(usage_.building_s);
    programs_.erase(call.id);
    std::shared_ptr<ClientProgram> program = builder_.build(call, answer);
    if (!program) return;
    if (program->reads_files) pin();
    const auto record = [](std::vector<std::string>& known, const std::string& text) {
        if (std::ranges::count(known, text) == 0) known.push_back(text);
    };
    for (const std::string& header : program->headers) record(usage_.headers, header);
    for (const BuildStep& step : call.steps) {
        if (step.is_assembled) continue;
        const bool has_source =
            step.kind == BuildStep::Kind::build_source || step.kind == BuildStep::Kind::compile_source;
        const bool is_recorded = has_source && usage_.sources.size() < max_recorded_sources;
        record(usage_.sources, is_recorded ? step.text : "");
    }
    programs_[call.id] = std::move(program);
}

void Session::query(const Query& call, Answer& answer) {
    using enum Query::Subject;
    const device::DeviceContext& context = device_.context();
    if (call.subject == platform || call.subject == device || call.subject == image_formats) {
        if (call.subject == device && call.name == CL_DEVICE_TYPE) usage_.has_asked_device_type = true;
        answer.bytes = ask_device(call, context);
    } else if (call.subject == binary || call.subject == Query::Subject::build) {
        answer.bytes = ask_program(call, *program_at(call.program), builder_, context);
    } else if (call.subject == parameters) {
        answer.facts = kernel_of(call.program, call.kernel)->facts();
    } else {
        answer.bytes = ask_kernel(call, *kernel_of(call.program, call.kernel), builder_, context);
    }
}

void Session::release(ObjectId id) {
    const std::uint64_t before = memory_.bytes();
    if (!memory_.release(id)) programs_.erase(id);
    released_bytes_ += before - memory_.bytes();
    device_.trim_spare_memory();
    constexpr std::uint64_t least_returned_bytes = std::uint64_t{128} << 20U;
    const std::uint64_t unused = grant_.bytes - std::min(grant_.bytes, memory_.bytes());
    if (unused >= std::max(memory_.bytes(), std::min(least_returned_bytes, grant_.bytes / 2 + 1)))
        return_unused_memory();
}

/// Released buffers still take memory until the commands that use them have ended.
void Session::return_unused_memory() {
    if (!stream_.is_idle()) return;
    service_.queue(service::FromSession(service::Return{memory_.bytes()}));
    service_.flush();
    grant_.bytes = memory_.bytes();
}

void Session::run(const Command& command, ClientData& host) {
    if (const auto* call = std::get_if<Launch>(&command.work)) return launch(*call, command.is_profiled);
    const auto* transfer = std::get_if<Transfer>(&command.work);
    Timing& timing = usage_.timing;
    // On a CPU, a transfer would wait for the kernels all the same, and their time is not its own.
    if (command.is_profiled || (transfer != nullptr && device_.context().info.shares_host_memory)) {
        const Timed timed(timing.steps_s);
        memory_.drain();
    }
    const Timed timed(transfer == nullptr ? timing.steps_s : transfer->is_write ? timing.upload_s : timing.download_s);
    const std::uint64_t start_ns = now_ns();
    if (transfer != nullptr) memory_.transfer(*transfer, host);
    if (const auto* copy = std::get_if<Copy>(&command.work)) memory_.copy(*copy);
    if (const auto* fill = std::get_if<Fill>(&command.work)) memory_.fill(*fill);
    stream_.limit_depth();
    if (!command.is_profiled) return;
    memory_.drain();
    progress_.times.push_back({commands_ + 1, start_ns, last_end_ns_ = now_ns()});
}

void Session::launch(const Launch& call, bool is_profiled) {
    const std::shared_ptr<ClientKernel> kernel = kernel_of(call.program, call.kernel);
    if (!activity_) activity_.emplace(device_.context().tuner);
    // The device's clock is not the program's, so only the length of a launch is taken from it.
    const auto note_time = [this, command = commands_ + 1, queued_ns = now_ns()](std::optional<double> seconds) {
        const std::uint64_t start_ns = std::max(queued_ns, last_end_ns_);
        last_end_ns_ = seconds ? start_ns + std::uint64_t(*seconds * 1e9) : std::max(start_ns, now_ns());
        progress_.times.push_back({command, start_ns, last_end_ns_});
    };
    const Stream::OnTime on_time = is_profiled ? note_time : Stream::OnTime();
    const auto try_launch = [&] {
        const Timed timed(usage_.timing.steps_s);
        // Sessions that share a worker share its stdout.
        std::unique_lock printing(device_.printing, std::defer_lock);
        if (kernel->program().may_print && grant_.isolation == Isolation::none) printing.lock();
        const std::optional<Isolation> needed = kernel->launch(call, grant_.isolation, on_time);
        if (needed) return needed;
        if (!kernel->program().known) pin();  // Its program may have variables.
        unchecked_.insert(kernel);
        printing ? finish() : stream_.limit_depth();
        return needed;
    };
    while (const std::optional<Isolation> needed = try_launch()) obtain(grant_.bytes, *needed);
}

/// Waits for all commands, and throws Error if one has gone wrong.
void Session::finish() {
    try {
        for (const auto& kernel : unchecked_) kernel->fetch_reports();
        memory_.drain();
    } catch (const cl::Error& error) {  // It must not pass for the status of the call at hand.
        throw Error("its commands have failed on the device: " + device::describe(error));
    }
    released_bytes_ = 0;
    const auto kernels = std::exchange(unchecked_, {});
    if (std::ranges::any_of(kernels, [](const auto& kernel) { return kernel->program().may_print; }))
        progress_.printed += device_.take_printed();
    for (const auto& kernel : kernels) kernel->check_reports();
    if (std::ranges::any_of(kernels, &ClientKernel::is_unguarded) && memory_.was_overrun())
        throw Error("a kernel that has no guards wrote outside a buffer: check its indices, its range and the sizes");
}

const std::shared_ptr<ClientProgram>& Session::program_at(ObjectId id) const {
    const auto found = programs_.find(id);
    if (found == programs_.end()) throw Error("a call names a program that does not exist");
    return found->second;
}

const std::shared_ptr<ClientKernel>& Session::kernel_of(ObjectId program_id, const std::string& name) {
    const std::shared_ptr<ClientProgram>& program = program_at(program_id);
    if (kernels_.size() >= max_programs_with_kernels + programs_.size()) {
        finish();
        retire_kernels(false);
    }
    auto& by_name = kernels_[identity_of(*program)];
    if (const auto known = by_name.find(name); known != by_name.end()) return known->second;
    auto kernel = std::make_shared<ClientKernel>(program, name, start_, stream_, memory_);
    return by_name[name] = std::move(kernel);
}

/// Once the stream has drained: adds kernels to the usage, and frees them. Unless it `retires_all`, those of the
/// programs that exist stay.
void Session::retire_kernels(bool retires_all) {
    std::set<const void*> kept;
    for (const auto& [id, program] : programs_) kept.insert(identity_of(*program));
    std::erase_if(kernels_, [&](const auto& entry) {
        if (!retires_all && kept.contains(entry.first)) return false;
        for (const auto& [name, kernel] : entry.second) kernel->add_to(usage_);
        return true;
    });
}

}  // namespace pdlb::worker::platform
