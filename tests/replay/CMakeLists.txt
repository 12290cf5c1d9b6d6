# Each test program costs the linter and the sanitizers much, so the sharing methods' tests share this one.
pdlb_test(replay SOURCES replay_test.cpp ../sharing/sharing_test.cpp USES pdlb_replay)
pdlb_python_test(studies studies_test.py)
