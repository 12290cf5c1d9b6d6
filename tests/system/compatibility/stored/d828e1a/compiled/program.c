#include <stdio.h>

int a[64][64];

int main(void) {
    for (int i = 0; i < 64; i++)
        for (int j = 0; j < 64; j++) a[i][j] = i * j;
    printf("%d\n", a[5][7]);
}
