/* Its constructor goes on in the program, with the loader's lock held: see ../loader.c. */
void keep_lock(void);

static __attribute__((constructor)) void start(void)
{
    keep_lock();
}
