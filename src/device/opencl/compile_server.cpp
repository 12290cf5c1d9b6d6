#include "device/opencl/compile_server.hpp"

#include <unistd.h>

#include <algorithm>

#include "device/opencl/child_compile.hpp"
#include "device/opencl/cl.hpp"
#include "device/opencl/discovery.hpp"
#include "worker/wire.hpp"

namespace pdlb::device {
namespace {

/// The first message is the release and the device, and each later one a text and its options. The replies are
/// binaries, which are empty for the first message and for a text that does not compile.
struct CompileMessage {
    std::string first;
    std::string second;
};

void encode_message(const CompileMessage& message, std::string& bytes) {
    worker::WireWriter{bytes}(message.first, message.second);
}

void decode_message(std::string_view bytes, CompileMessage& message) {
    worker::WireReader{bytes}(message.first, message.second);
}

/// Ids depend on which drivers a process loads.
std::string identity_of(const DeviceInfo& device) {
    return Hasher().add(device.platform).add(device.name).add(device.driver).add(device.pci_address).digest().hex();
}

std::string binary_of(const cl::Context& context, const std::string& text, const std::string& options) {
    try {
        const cl::Program program(context, text);
        program.build(options.c_str());
        const std::vector<unsigned char> binary = program.getInfo<CL_PROGRAM_BINARIES>().at(0);
        return {binary.begin(), binary.end()};
    } catch (const cl::Error&) {
        return "";  // The client compiles it too, and reports the error.
    }
}

}  // namespace

CompileServer::CompileServer(const DeviceInfo& device, std::pair<Descriptor, Descriptor> sockets)
    : channel_(std::move(sockets.first)),
      process_({.path = locate_program("pdlb-worker"),
                .arguments = {"pdlb-worker", "--serve-compiles"},
                .descriptors = {sockets.second.get(), -1, -1},
                .environment = environment_to_compile_for(device),
                .leads = ChildProcess::Start::Leads::group}) {
    channel_.queue(CompileMessage{worker::this_release(), identity_of(device)});
    has_ended_ = !channel_.flush();
}

std::optional<std::string> CompileServer::await_reply() {
    std::optional<CompileMessage> reply = channel_.flush() ? channel_.await<CompileMessage>() : std::nullopt;
    has_ended_ = !reply;
    return reply && !reply->first.empty() ? std::optional(std::move(reply->first)) : std::nullopt;
}

bool CompileServer::wait_until_open() {
    await_reply();
    return !has_ended_;
}

std::optional<std::string> CompileServer::compile(const std::string& text, const std::string& options) {
    channel_.queue(CompileMessage{text, options});
    return await_reply();
}

void serve_compiles() {
    worker::Channel client(duplicate(STDIN_FILENO));
    const std::optional<CompileMessage> wanted = client.await<CompileMessage>();
    if (!wanted || wanted->first != worker::this_release()) throw Error("this option is for libpdlb's own use");
    const std::vector<FoundDevice> devices = discover_devices();
    const auto found =
        std::ranges::find(devices, wanted->second, [](const FoundDevice& each) { return identity_of(each.info); });
    if (found == devices.end()) throw Error("the device has gone");
    try {
        const cl::Context context(cl::Device(found->handle, true));
        for (client.queue(CompileMessage{}); client.flush();) {
            const std::optional<CompileMessage> request = client.await<CompileMessage>();
            if (!request) return;
            client.queue(CompileMessage{binary_of(context, request->first, request->second)});
        }
    } catch (const cl::Error& error) {
        throw Error(describe(error));
    }
}

}  // namespace pdlb::device
