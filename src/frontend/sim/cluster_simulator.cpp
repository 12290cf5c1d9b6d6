#include "frontend/sim/cluster_simulator.hpp"

#include <algorithm>
#include <map>
#include <queue>

#include "frontend/sim/invented_battery.hpp"
#include "schedule/sharing/sharer.hpp"

namespace pdlb::sim {
namespace {

constexpr double max_simulated_messages = 1e8;
constexpr std::size_t max_undelivered_messages = 2'000'000;
/// A cluster that keeps up ends soon after the last arrival.
constexpr double longest_run_over_arrivals = 2;

struct InventedJob {
    double arrival_s = 0;
    double work = 0;
    double predicted = 0;
    schedule::NodeId source = 0;
};

std::vector<InventedJob> invent_jobs(const Scenario& scenario, std::mt19937_64& random) {
    const std::size_t sources = scenario.sources > 0 ? std::min(scenario.sources, scenario.nodes) : scenario.nodes;
    std::exponential_distribution<double> exponential;
    std::normal_distribution<double> normal;
    std::vector<InventedJob> jobs(scenario.jobs);
    double clock_s = 0;
    for (std::size_t index = 0; index < jobs.size(); ++index) {
        const std::vector<double>& times_s = scenario.times_s;
        const double work = times_s.empty() ? scenario.job_s * exponential(random) : times_s[random() % times_s.size()];
        jobs[index] = {0, work, work * std::exp(scenario.noise * normal(random)), schedule::NodeId(index % sources)};
        if (scenario.load > 0) {
            clock_s += exponential(random) * scenario.job_s / (scenario.load * double(scenario.nodes));
            jobs[index].arrival_s = clock_s;
            jobs[index].source = schedule::NodeId(random() % sources);
        }
        if (schedule::has_proxy(scenario.sharing)) jobs[index].source = schedule::seas_proxy;
    }
    return jobs;
}

schedule::Roster invent_roster(const Scenario& scenario, std::mt19937_64& random) {
    schedule::Roster roster(scenario.nodes);
    double sum = 0;
    for (std::size_t node = 0; node < roster.size(); ++node) {
        sum += roster[node].speed = std::pow(scenario.spread, double(node) / std::max(1.0, double(roster.size() - 1)));
    }
    for (schedule::NodeFacts& facts : roster) facts.speed *= double(roster.size()) / sum;
    std::shuffle(roster.begin(), roster.end(), random);
    return roster;
}

class ClusterSimulation {
public:
    explicit ClusterSimulation(const Scenario& scenario)
        : scenario_(scenario),
          random_(scenario.seed),
          roster_(invent_roster(scenario, random_)),
          nodes_(scenario.nodes) {
        for (schedule::NodeId node = 0; node < nodes_.size() && scenario.battery_s > 0; ++node) {
            roster_[node].uptime_s = nodes_[node].battery.emplace(scenario.battery_s, random_()).uptime_s(0);
        }
        const double round_trip_s = std::max(2 * scenario.delay_s + 4 * scenario.message_cost_s, 1e-4 * scenario.job_s);
        const schedule::SharingOptions options{scenario.threshold, scenario.poll_limit, round_trip_s,
                                               std::max(scenario.job_s, 10 * round_trip_s)};
        for (schedule::NodeId node = 0; node < nodes_.size(); ++node) {
            nodes_[node].sharer.emplace(node, roster_, scenario.sharing, options, scenario.seed);
        }
        jobs_ = invent_jobs(scenario, random_);
    }

    ScenarioResult run() {
        if (scenario_.load == 0) distribute_pool();
        for (schedule::NodeId node = 0; node < nodes_.size(); ++node) wake_by(node, 0);
        const double horizon_s =
            scenario_.load > 0 ? longest_run_over_arrivals * jobs_.back().arrival_s + 1000 * scenario_.job_s : HUGE_VAL;
        while (result_.finished + result_.lost < double(jobs_.size()) && !result_.is_unstable) {
            const bool is_arrival_next =
                arrived_ < jobs_.size() && (wakes_.empty() || jobs_[arrived_].arrival_s <= wakes_.top().first);
            is_arrival_next ? admit_job() : wake_next();
            result_.is_unstable = now_s_ > horizon_s || result_.messages > max_simulated_messages ||
                                  undelivered_ > max_undelivered_messages;
        }
        result_.efficiency = result_.makespan_s > 0 ? work_done_ / (double(nodes_.size()) * result_.makespan_s) : 0;
        result_.response_s /= std::max(1.0, responses_);
        return result_;
    }

private:
    struct Message {
        enum class Kind { note, assignment, result };

        Kind kind = Kind::note;
        schedule::Note note;
    };

    struct SimulatedNode {
        std::optional<schedule::Sharer> sharer;
        std::optional<InventedBattery> battery;
        bool is_dead = false;
        std::multimap<double, Message> inbox;  // By the time of arrival, and then in the order of sending.
        std::optional<Message> receiving;
        double messaging_until_s = 0;  // Messages are handled one at a time, and the job waits meanwhile.
        std::optional<schedule::JobGroup> running;
        double end_s = 0;
        double wake_s = HUGE_VAL;
    };

    void wake_by(schedule::NodeId id, double time_s) {
        if (time_s >= nodes_[id].wake_s) return;
        nodes_[id].wake_s = time_s;
        wakes_.emplace(time_s, id);
    }

    void talk(SimulatedNode& node, double seconds) {
        if (node.is_dead) return;
        node.messaging_until_s = std::max(node.messaging_until_s, now_s_) + seconds;
        node.end_s += seconds;
    }

    void send(schedule::NodeId from, Message::Kind kind, schedule::Note note) {
        SimulatedNode& sender = nodes_[from];
        const schedule::NodeId to = note.to;
        double arrival_s = now_s_;
        if (to != from) {
            talk(sender, scenario_.message_cost_s);
            arrival_s = std::max(now_s_, sender.messaging_until_s) + scenario_.delay_s;
            ++result_.messages;
        }
        nodes_[to].inbox.emplace(arrival_s, Message{kind, std::move(note)});
        ++undelivered_;
        wake_by(to, arrival_s);
    }

    schedule::JobGroup group_of(std::size_t job) const {
        return {.id = schedule::GroupId(job), .work = jobs_[job].predicted};
    }

    void distribute_pool() {
        std::vector<std::vector<schedule::JobGroup>> shares(nodes_.size());
        for (; arrived_ < jobs_.size(); ++arrived_) shares[jobs_[arrived_].source].push_back(group_of(arrived_));
        for (schedule::NodeId node = 0; node < nodes_.size(); ++node) {
            if (!shares[node].empty())
                send(0, Message::Kind::assignment, {.to = node, .groups = std::move(shares[node])});
        }
    }

    void admit_job() {
        const InventedJob& job = jobs_[arrived_];
        now_s_ = job.arrival_s;
        schedule::Sharer& sharer = *nodes_[job.source].sharer;
        sharer.set_clock(now_s_);
        sharer.arrive({group_of(arrived_++)});
        attend(job.source);
    }

    void wake_next() {
        const auto [time_s, id] = wakes_.top();
        wakes_.pop();
        if (time_s != nodes_[id].wake_s) return;
        now_s_ = time_s;
        nodes_[id].wake_s = HUGE_VAL;
        attend(id);
    }

    void end_job(schedule::NodeId id) {
        SimulatedNode& node = nodes_[id];
        const schedule::JobGroup group = *std::exchange(node.running, std::nullopt);
        node.sharer->finish(group.id);
        ++result_.finished;
        result_.moves += group.moves;
        result_.makespan_s = now_s_;
        work_done_ += jobs_[group.id].work;
        if (scenario_.load == 0 && id != 0) send(id, Message::Kind::result, {.to = 0});
        if (scenario_.load > 0 && group.id < jobs_.size() / 10) return;
        result_.response_s += now_s_ - jobs_[group.id].arrival_s;
        ++responses_;
    }

    /// A dead node goes on as a retired one that costs nothing and runs nothing. That stands for the others' noticing,
    /// and for the return of what they were sending it; and the proxy of seas is a server that stays.
    void lose_jobs(SimulatedNode& node) {
        for (const schedule::JobGroup* group = nullptr;
             node.running || (group = node.sharer->node().oldest()) != nullptr;) {
            if (!node.running) node.sharer->start(node.running.emplace(*group));
            node.sharer->finish(std::exchange(node.running, std::nullopt)->id);
            ++result_.lost;
        }
    }

    void report_battery(SimulatedNode& node) {
        node.battery->report(now_s_);
        node.is_dead = node.battery->charge() <= 0;
        if (node.is_dead) lose_jobs(node);
        node.sharer->set_battery(node.battery->uptime_s(now_s_), node.battery->charge() <= scenario_.reserve);
        if (node.is_dead) node.battery.reset();
    }

    void read_messages(schedule::NodeId id) {
        SimulatedNode& node = nodes_[id];
        if (node.receiving && node.messaging_until_s <= now_s_) {
            const Message message = *std::exchange(node.receiving, std::nullopt);
            if (message.kind == Message::Kind::note) node.sharer->handle(message.note);
            if (message.kind == Message::Kind::assignment) node.sharer->arrive(message.note.groups);
        }
        if (node.receiving || node.inbox.empty() || node.inbox.begin()->first > now_s_) return;
        node.receiving = std::move(node.inbox.extract(node.inbox.begin()).mapped());
        --undelivered_;
        const std::size_t moved = node.receiving->kind == Message::Kind::note ? node.receiving->note.groups.size() : 0;
        talk(node, scenario_.message_cost_s + scenario_.move_cost_s * double(moved));
    }

    /// Does all that is due on a node, and sets when it is next to wake.
    void attend(schedule::NodeId id) {
        SimulatedNode& node = nodes_[id];
        schedule::Sharer& sharer = *node.sharer;
        sharer.set_clock(now_s_);
        if (node.running && node.end_s <= now_s_) end_job(id);
        if (node.battery && node.battery->next_report_s() <= now_s_) report_battery(node);
        read_messages(id);
        for (schedule::Note& note : sharer.settle()) send(id, Message::Kind::note, std::move(note));
        if (node.is_dead) lose_jobs(node);
        if (!node.running && sharer.node().oldest() != nullptr) {
            sharer.start(node.running.emplace(*sharer.node().oldest()));
            node.end_s = std::max(now_s_, node.messaging_until_s) + jobs_[node.running->id].work / roster_[id].speed;
            for (schedule::Note& note : sharer.settle()) send(id, Message::Kind::note, std::move(note));
        }
        if (node.battery) node.battery->set_busy(node.running.has_value(), now_s_);

        double next_s = std::min(sharer.due_s(), node.running ? node.end_s : HUGE_VAL);
        if (node.battery) next_s = std::min(next_s, node.battery->next_report_s());
        if (node.receiving) next_s = std::min(next_s, node.messaging_until_s);
        if (!node.receiving && !node.inbox.empty()) next_s = std::min(next_s, node.inbox.begin()->first);
        wake_by(id, std::max(now_s_, next_s));
    }

    const Scenario& scenario_;
    std::mt19937_64 random_;
    schedule::Roster roster_;
    std::vector<SimulatedNode> nodes_;
    std::vector<InventedJob> jobs_;
    std::size_t arrived_ = 0;
    // An entry counts only if it is still its node's `wake_s`.
    std::priority_queue<std::pair<double, schedule::NodeId>, std::vector<std::pair<double, schedule::NodeId>>,
                        std::greater<>>
        wakes_;
    double now_s_ = 0;
    std::size_t undelivered_ = 0;
    double work_done_ = 0;
    double responses_ = 0;
    ScenarioResult result_;
};

}  // namespace

ScenarioResult simulate_cluster(const Scenario& scenario) {
    return ClusterSimulation(scenario).run();
}

}  // namespace pdlb::sim
