#include "agent/core/channel/cell_lines.h"

#include "agent/core/worker.h"

#include <pthread.h>
#include <stdlib.h>

// The main thread answers when the call that launched returns, unless it is blocked in another.
#define PATIENCE (200 * TP_MILLISECOND)

enum {
    MAX_QUESTIONS = 1024,
};

struct question {
    uint64_t key;
    uint64_t line;
    uint64_t asked_ns;
    // NULL once answered.
    char *file;
    char *answer;
};

static struct {
    pthread_mutex_t lock;
    size_t asked;
    struct question ring[MAX_QUESTIONS];
} questions = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct question *find(uint64_t key)
{
    for (size_t i = 0; i < tp_min(questions.asked, MAX_QUESTIONS); i++)
        if (questions.ring[i].key == key)
            return &questions.ring[i];
    return NULL;
}

bool tp_cell_line_ask(uint64_t key, const char *file, uint64_t line)
{
    pthread_mutex_lock(&questions.lock);
    bool is_new = !find(key);
    if (is_new) {
        struct question *oldest = &questions.ring[questions.asked++ % MAX_QUESTIONS];
        free(oldest->file);
        free(oldest->answer);
        *oldest = (struct question){key, line, tp_now(), strdup(file), NULL};
    }
    pthread_mutex_unlock(&questions.lock);
    return is_new;
}

void tp_cell_lines_answer(char *(*read)(const char *file, uint64_t line))
{
    pthread_mutex_lock(&questions.lock);
    for (size_t i = 0; i < tp_min(questions.asked, MAX_QUESTIONS); i++) {
        struct question *question = &questions.ring[i];
        if (question->file)
            question->answer = read(question->file, question->line);
        free(question->file);
        question->file = NULL;
    }
    pthread_mutex_unlock(&questions.lock);
}

char *tp_cell_line_take(uint64_t key)
{
    for (;; tp_sleep(TP_MILLISECOND)) {
        pthread_mutex_lock(&questions.lock);
        const struct question *question = find(key);
        bool waits = question && question->file && tp_now() < question->asked_ns + PATIENCE;
        char *answer = !waits && question && question->answer ? strdup(question->answer) : NULL;
        pthread_mutex_unlock(&questions.lock);
        if (!waits)
            return answer;
    }
}
