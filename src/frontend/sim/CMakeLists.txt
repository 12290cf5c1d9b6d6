pdlb_part(sim
    SOURCES cluster_simulator.cpp cluster_study.cpp replay.cpp trace.cpp
    USES pdlb_simulate pdlb_sharing pdlb_formats pdlb_report nlohmann_json::nlohmann_json)

pdlb_command(sim USES pdlb_sim)
