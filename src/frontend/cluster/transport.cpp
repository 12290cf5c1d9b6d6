#include "frontend/cluster/transport.hpp"

#include <algorithm>

#include "worker/wire_fields.hpp"

namespace pdlb::schedule {
PDLB_WIRE_FIELDS(Note, it.kind, it.from, it.to, it.thief, it.number, it.status, it.groups)
}

namespace pdlb::cluster {

PDLB_WIRE_FIELDS(EndedJob, it.job, it.outcome, it.result)
PDLB_WIRE_FIELDS(Manifest, it.jobs, it.needs, it.resumed)
PDLB_WIRE_FIELDS(GroupMessage, it.is_new, it.note, it.manifests)
PDLB_WIRE_FIELDS(JobUpdate, it.end, it.attempts, it.moves, it.identity)
PDLB_WIRE_FIELDS(StatusUpdate, it.ended, it.finished, it.running)
PDLB_WIRE_FIELDS(Printed, it.out, it.err, it.is_last)
PDLB_WIRE_FIELDS(Stop, it.signal, it.kills)
PDLB_WIRE_FIELDS(FinalReport, it.signal, it.restarts, it.messages, it.is_retired, it.battery, it.energy_j, it.lost)

Network::SendId Transport::send(schedule::NodeId to, const MessageBody& body) {
    std::string bytes;
    worker::WireWriter{bytes}(rank(), clock_s(), body);
    last_message_s_ = now_s();
    return network_.send(to, std::move(bytes));
}

void Transport::broadcast(const MessageBody& body) {
    for (schedule::NodeId to = 0; to < network_.size(); ++to) send(to, body);
}

std::optional<Message> Transport::receive() {
    const std::optional<std::string> bytes = network_.receive();
    if (!bytes) return std::nullopt;
    Message message;
    double sent_s = 0;
    worker::WireReader{*bytes}(message.from, sent_s, message.body);
    last_message_s_ = now_s();
    origin_s_ = std::min(origin_s_, last_message_s_ - sent_s);
    return message;
}

double Transport::pause_s() const {
    constexpr double shortest_s = 1e-3;
    constexpr double longest_s = 5e-3;
    return std::clamp((now_s() - last_message_s_) / (network_.is_busy() ? 20 : 2), shortest_s, longest_s);
}

}  // namespace pdlb::cluster
