// One time step of heat flowing through a square plate whose edges are held at zero.
kernel void diffuse(global const float* now, global float* next, int n) {
    int x = get_global_id(0);
    int y = get_global_id(1);
    int i = y * n + x;
    bool is_edge = x == 0 || y == 0 || x == n - 1 || y == n - 1;
    next[i] = is_edge ? 0.0f : 0.25f * (now[i - 1] + now[i + 1] + now[i - n] + now[i + n]);
}
