/* call_back.c - one frame of a library, for tests/programs/paths.c. */
void call_back(void (*function)(void))
{
    function();
    __asm__ volatile(""); /* no tail call */
}
