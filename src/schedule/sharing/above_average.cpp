#include <deque>

#include "schedule/sharing/method.hpp"

namespace pdlb::schedule {
namespace {

/// The estimate of the mean queue is an integer, and the two thresholds lie half a job group to either side of it.
class AboveAverage final : public Method {
public:
    using Method::Method;

    void handle(const Note& note) override {
        if (note.kind == Note::Kind::too_high && side() == Side::low) {
            node_.send(note.from, Note::Kind::accept);
            awaited_s_.push_back(node_.now_s() + awaiting_round_trips * options_.round_trip_s);
            alarm_s_ = HUGE_VAL;
        } else if (note.kind == Note::Kind::too_low && side() == Side::high) {
            node_.send(note.from, Note::Kind::too_high);
        } else if (note.kind == Note::Kind::accept && side() == Side::high) {
            std::vector<JobGroup> groups = node_.take_for(note.from, 1);
            if (groups.empty()) return;
            node_.send(note.from, Note::Kind::transfer, std::move(groups));
            alarm_s_ = HUGE_VAL;
            repeat_s_ = node_.now_s() + options_.round_trip_s;  // Other acceptances may be on their way.
        } else if (note.kind == Note::Kind::transfer) {
            if (!awaited_s_.empty()) awaited_s_.pop_front();
            announced_ = Side::within;
        } else if (note.kind == Note::Kind::change_average && note.number != average_) {
            set_average(note.number);
        }
    }

    double review() override {
        const double now_s = node_.now_s();
        while (!awaited_s_.empty() && awaited_s_.front() <= now_s) awaited_s_.pop_front();
        if (now_s >= alarm_s_ && side() == announced_) {
            // Nobody is on the other side of the estimate, so it is wrong.
            set_average(announced_ == Side::high ? average_ + 1 : average_ - 1);
            node_.broadcast(Note::Kind::change_average, average_);
        }
        if (now_s >= alarm_s_) alarm_s_ = HUGE_VAL;
        if (now_s >= repeat_s_) {
            announced_ = Side::within;
            repeat_s_ = HUGE_VAL;
        }
        if (awaited_s_.empty() && side() != announced_) announce();
        return std::min({alarm_s_, repeat_s_, awaited_s_.empty() ? HUGE_VAL : awaited_s_.front()});
    }

private:
    enum class Side { low, within, high };
    static constexpr double awaiting_round_trips = 4;

    /// A job group that it has accepted counts until it comes or its time is out.
    Side side() const {
        const std::size_t load = node_.length() + awaited_s_.size();
        if (load > average_) return node_.waiting() > 0 ? Side::high : Side::within;
        return load < average_ && !node_.is_retired(node_.id()) ? Side::low : Side::within;
    }

    void set_average(std::uint32_t average) {
        average_ = average;
        announced_ = Side::within;
        alarm_s_ = HUGE_VAL;
    }

    void announce() {
        announced_ = side();
        alarm_s_ = repeat_s_ = HUGE_VAL;
        if (announced_ == Side::within) return;
        node_.broadcast(announced_ == Side::high ? Note::Kind::too_high : Note::Kind::too_low);
        // Below an estimate of one, an idle node would no longer be a receiver.
        if (announced_ == Side::high || average_ > 1) alarm_s_ = node_.now_s() + options_.retry_s;
    }

    std::uint32_t average_ = 1;
    Side announced_ = Side::within;
    double alarm_s_ = HUGE_VAL;     // The TooHigh or TooLow time-out.
    double repeat_s_ = HUGE_VAL;    // When a sender that has found a receiver looks for more.
    std::deque<double> awaited_s_;  // The AwaitingTask time-outs.
};

}  // namespace

std::unique_ptr<Method> make_above_average(Node& node, const SharingOptions& options) {
    return std::make_unique<AboveAverage>(node, options);
}

}  // namespace pdlb::schedule
