pdlb_part(replay
    SOURCES replay.cpp trace.cpp
    USES pdlb_simulate pdlb_formats pdlb_report nlohmann_json::nlohmann_json)

pdlb_command(sim USES pdlb_replay)
