pdlb_test(replay SOURCES replay_test.cpp USES pdlb_replay)
