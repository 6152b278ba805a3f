/* Is linked to remembering.c, whose constructor therefore runs before that of a preload. */
int broadcast(void);

int main(void)
{
    return broadcast();
}
