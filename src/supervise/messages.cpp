#include "supervise/messages.hpp"

#include "supervise/message_fields.hpp"

namespace pdlb::core {

void encode_message(const SupervisorMessage& message, std::string& bytes) {
    WireWriter{bytes}(message);
}

void decode_message(std::string_view bytes, SupervisorMessage& message) {
    WireReader{bytes}(message);
}

void encode_message(const WorkerMessage& message, std::string& bytes) {
    WireWriter{bytes}(message);
}

void decode_message(std::string_view bytes, WorkerMessage& message) {
    WireReader{bytes}(message);
}

}  // namespace pdlb::core
