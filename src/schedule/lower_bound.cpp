#include "schedule/lower_bound.hpp"

#include <algorithm>
#include <cmath>

#include "schedule/load.hpp"

// Give each resource a price, so that the prices add up to 1. No resource is busy for longer than the makespan, so the
// price of all the work, each task where it is cheapest, is a lower bound whatever the prices. By the duality of linear
// programs the best prices give the fractional optimum; raising those of overloaded resources finds them.

namespace pdlb::schedule {
namespace {

constexpr int price_rounds = 1500;

class Prices {
public:
    explicit Prices(std::size_t devices) : of_device_(devices, Load{1, 1, 1, 1}) { normalise(); }

    double cost(const Load& load, std::size_t device) const {
        const Load& price = of_device_[device];
        return price.lanes * load.lanes + price.compute * load.compute + price.link * load.link +
               price.driver * load.driver + of_host_ * load.host;
    }

    void follow(const MachineLoad& load, double step) {
        double peak = load.host();
        for (std::size_t device = 0; device < of_device_.size(); ++device)
            peak = std::max(peak, load.on(device).peak());
        if (peak == 0) return;
        const auto raise = [&](double& price, double seconds) { price *= std::exp(step * seconds / peak); };
        raise(of_host_, load.host());
        for (std::size_t device = 0; device < of_device_.size(); ++device) {
            raise(of_device_[device].lanes, load.on(device).lanes);
            raise(of_device_[device].compute, load.on(device).compute);
            raise(of_device_[device].link, load.on(device).link);
            raise(of_device_[device].driver, load.on(device).driver);
        }
        normalise();
    }

private:
    void normalise() {
        double sum = of_host_;
        for (const Load& price : of_device_) sum += price.lanes + price.compute + price.link + price.driver;
        of_host_ /= sum;
        for (Load& price : of_device_) price = Load{}.add(price, 1 / sum);
    }

    std::vector<Load> of_device_;
    double of_host_ = 1;
};

}  // namespace

double makespan_lower_bound(const Machine& machine, std::span<const Task> tasks) {
    double bound = 0;
    for (const Task& task : tasks) {
        const auto seconds = [&](std::size_t device) { return task.seconds_on(device); };
        bound = std::max(bound, seconds(task.device_of_least(seconds)));
    }
    Prices prices(machine.devices.size());
    for (int round = 0; round < price_rounds; ++round) {
        MachineLoad load(machine.devices.size());
        double total = 0;
        for (const Task& task : tasks) {
            const auto load_on = [&](std::size_t device) { return Load::of(*task.estimates[device], machine, device); };
            const auto cost = [&](std::size_t device) { return prices.cost(load_on(device), device); };
            const std::size_t device = task.device_of_least(cost);
            total += cost(device);
            load.add(device, load_on(device));
        }
        bound = std::max(bound, total);
        prices.follow(load, 2 * std::pow(0.995, round));
    }
    return bound;
}

}  // namespace pdlb::schedule
