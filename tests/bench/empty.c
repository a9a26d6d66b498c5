/* The least that a command can cost. */
int main(void) {
    return 0;
}
