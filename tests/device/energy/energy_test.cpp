#include <dlfcn.h>

#include "common/scratch.hpp"
#include "device/energy/battery.hpp"
#include "device/energy/energy_meter.hpp"

namespace pdlb::device {
namespace {

class Energy : public testing::Test {
protected:
    void describe(const std::string& folder, const std::map<std::string, std::string>& attributes) const {
        for (const auto& [name, value] : attributes)
            sysfs_.write(std::filesystem::path("class") / folder / name, value + '\n');
    }
    void count(const std::string& zone, const std::string& name, const std::string& microjoules) const {
        describe("powercap/" + zone,
                 {{"name", name}, {"energy_uj", microjoules}, {"max_energy_range_uj", "100000000"}});
    }

private:
    test::Scratch sysfs_;
    test::ScopedVariable variable_{"PDLB_SYSFS", sysfs_.path()};
};

TEST_F(Energy, CpuDevicesShareThePackagesWhoseCountersMayWrap) {
    const std::vector<DeviceInfo> devices{
        {"cpu0", DeviceKind::cpu, "A"}, {"cpu1", DeviceKind::cpu, "B"}, {"gpu0", DeviceKind::gpu}};
    EXPECT_THAT(EnergyMeter(devices).joules(), testing::Each(std::nullopt));

    const std::map<std::string, std::string> zones{{"intel-rapl:0", "package-0"},
                                                   {"intel-rapl:1", "package-1"},
                                                   {"intel-rapl:0:0", "core"},
                                                   {"intel-rapl:2", "psys"},
                                                   {"intel-rapl-mmio:0", "package-0"}};
    for (const auto& [zone, name] : zones) count(zone, name, "90000000");
    EnergyMeter meter(devices);
    for (const auto& [zone, name] : zones) count(zone, name, "94000000");
    count("intel-rapl:1", "package-1", "6000000");
    EXPECT_THAT(meter.joules(), testing::ElementsAre(10, 10, std::nullopt));

    count("intel-rapl:1", "package-1", "");
    EXPECT_THAT(meter.joules(), testing::Each(std::nullopt));
}

TEST_F(Energy, AGpuIsFoundInNvmlByItsPciAddress) {
    const std::unique_ptr<void, int (*)(void*)> loaded(dlopen(PDLB_FAKE_NVML, RTLD_LAZY), dlclose);
    ASSERT_NE(loaded, nullptr);
    EnergyMeter meter({{.kind = DeviceKind::gpu, .pci_address = "0000:01:00.0"},
                       {.kind = DeviceKind::gpu, .pci_address = "0000:3b:00.0"}});
    EXPECT_THAT(meter.joules(), testing::ElementsAre(std::nullopt, 2.5));
    EXPECT_THAT(meter.joules(), testing::ElementsAre(std::nullopt, 5));
}

TEST_F(Energy, AMachinesBatteriesCountByTheirSizesAndAMousesDoesNot) {
    describe("power_supply/AC", {{"type", "Mains"}});
    describe("power_supply/mouse",
             {{"type", "Battery"}, {"scope", "Device"}, {"capacity", "1"}, {"status", "Discharging"}});
    EXPECT_FALSE(read_battery());
    describe("power_supply/BAT0",
             {{"type", "Battery"}, {"capacity", "100"}, {"energy_full", "10"}, {"status", "Full"}});
    EXPECT_FALSE(read_battery()->is_discharging);
    describe("power_supply/BAT1",
             {{"type", "Battery"}, {"capacity", "20"}, {"energy_full", "30"}, {"status", "Discharging"}});
    EXPECT_DOUBLE_EQ(read_battery()->charge, 0.4);
    EXPECT_TRUE(read_battery()->is_discharging);
}

}  // namespace
}  // namespace pdlb::device
