/* Finds the fields of a pass, and how they follow one another. */
#include "array/plan/pass.h"

#include "array/graph/build.h"
#include "runtime/definitions.h"
#include "source/tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct finder {
    kiln__planner *planner;
    kiln__pass *pass;
    int first, last;  /* stages */
    bool takes_rolls; /* as windows, and not as part of a source */
    const kiln__function *studied;
} finder;

static int most(int a, int b) { return a > b ? a : b; }

static bool is_member(const finder *f, const kiln__term *term) {
    return term->stage && term->stage->index >= f->first && term->stage->index <= f->last;
}

static bool is_neighbour(const finder *f, const kiln__term *term) {
    enum { FARTHEST = 2 };
    return f->takes_rolls && term->form.op == KILN__ROLL && llabs(term->form.start) <= FARTHEST &&
           term->form.axis >= term->form.rank - KILN__ROLES;
}

/* Whether it takes a window or one of the pass's members. Marks those that do not. */
static bool needs_pass(const finder *f, kiln__term *term) {
    if (is_member(f, term) || term->form.op == KILN__WINDOW)
        return true;
    if (kiln__term_is_apart(term) || term->mark == f->planner->mark)
        return false;
    if (is_neighbour(f, term))
        return true;
    for (int i = 0; i < term->input_count; i++)
        if (needs_pass(f, term->inputs[i]))
            return true;
    term->mark = f->planner->mark;
    return false;
}

static bool has_shape(const kiln__pass *pass, const kiln__form *form) {
    return form->rank == pass->shape->rank &&
           memcmp(form->dims, pass->shape->dims, (size_t)form->rank * sizeof *form->dims) == 0;
}

static kiln__pass_field *add_field(finder *f, kiln__pass_field made) {
    kiln__pass_field *field = KILN__NEW(&f->planner->arena, kiln__pass_field, 1);
    *field = made;
    f->pass->widest = most((int)f->pass->widest, (int)made.term->form.type->size);
    field->id = f->pass->field_count;
    KILN__PUSH(&f->planner->arena, f->pass->fields, f->pass->field_count, field);
    return field;
}

static void note_window(kiln__pass *pass, const kiln__form *window) {
    int axes = window->mode == KILN_BOUNDARY_FUNCTION ? window->axis : 1;
    for (int axis = 0; axis < window->rank; axis++)
        if (window->order[axis] > 1)
            axes = most(axes, window->rank - axis);
    pass->window_axes = most(pass->window_axes, axes);
    pass->periodic |= window->mode == KILN_BOUNDARY_WRAP;
    pass->bounded |= window->mode != KILN_BOUNDARY_WRAP;
}

static kiln__pass_field *field_of(finder *f, kiln__term *term);

static kiln__pass_field *field_under(finder *f, kiln__term *window) {
    for (int i = 0; i < f->pass->field_count; i++)
        if (f->pass->fields[i]->window == window)
            return f->pass->fields[i];
    kiln__pass_field *field = has_shape(f->pass, &window->form) ? field_of(f, window->inputs[0]) : NULL;
    if (!field)
        return NULL;
    if (field->window) {
        kiln__pass_field **inputs = KILN__NEW(&f->planner->arena, kiln__pass_field *, 1);
        inputs[0] = field;
        field = add_field(f, (kiln__pass_field){KILN__COPY, field->term, .input_count = 1, .inputs = inputs});
    }
    field->window = window;
    note_window(f->pass, &window->form);
    return field;
}

/* The rolls of one array read one wrapping window on it, of the planner's own, that is as wide as they need.
 */
static kiln__pass_field *field_under_roll(finder *f, const kiln__term *roll) {
    kiln__term *window = NULL;
    for (int i = 0; i < f->pass->field_count; i++) {
        kiln__term *known = f->pass->fields[i]->window;
        window = known && known->visit < 0 && known->inputs[0] == roll->inputs[0] ? known : window;
    }
    if (!window) {
        window = KILN__NEW(&f->planner->arena, kiln__term, 1);
        *window = (kiln__term){kiln__form_like(&roll->form, KILN__WINDOW), .visit = -1, .input_count = 1,
                               .inputs = roll->inputs};
        window->form.mode = KILN_BOUNDARY_WRAP;
        for (int axis = 0; axis < roll->form.rank; axis++)
            window->form.order[axis] = 1;
    }
    int16_t *width = &window->form.order[roll->form.axis];
    *width = (int16_t)kiln__most(*width, 2 * llabs(roll->form.start) + 1);
    note_window(f->pass, &window->form);
    return field_under(f, window);
}

/* Whether a subscript of the window is no plain number. */
static bool loops_over(const kiln__function *fn, int parameter) {
    const char *name = fn->params[parameter].head->name;
    size_t length = strlen(name);
    for (const char *at = fn->text; length && (at = strstr(at, name)); at += length)
        if (at[length] == '[' && !isdigit((unsigned char)at[length + 1]))
            return true;
    return false;
}

/* About half of a function's cost is subscripts, which are free here. The cost also takes each loop to run 16
 * times, which is too many for a loop over a window. */
static int work_of(const kiln__term *step) {
    enum { LEAST_PER_ELEMENT = 4 };
    const kiln__function *fn = step->form.fn;
    int cost = fn ? fn->cost : 0;
    for (int i = 0; i < step->input_count && cost; i++) {
        const kiln__form *window = &step->inputs[i]->form;
        if (window->op != KILN__WINDOW || !loops_over(fn, i))
            continue;
        int64_t looped =
            kiln__window_size(window) * most(LEAST_PER_ELEMENT, (fn->cost >> 4 * window->axis) / 3);
        cost = looped < cost ? (int)looped : cost;
    }
    return (cost + 1) / 2;
}

static void note_maths(finder *f, const kiln__function *fn) {
    enum { SLOW_CALL = 20 };
    if (!fn || fn->functor || fn == f->studied)
        return;
    f->studied = fn;
    f->pass->calls_maths |= kiln__definitions_cost(f->planner->dev, fn->text) >= SLOW_CALL;
    kiln__tokens tokens = kiln__tokenize(&f->planner->arena, fn->text);
    for (const kiln__token *t = tokens.first; t < tokens.end; t++)
        f->pass->calls_maths |= kiln__cost_of(t, t + 1) >= SLOW_CALL;
}

static kiln__pass_field *add_step(finder *f, kiln__term *term) {
    bool applies = term->form.op == KILN__APPLY && !(term->form.fn->functor && term->form.fn->checks);
    bool selects = term->form.op == KILN__FIELD && !term->form.field->length;
    if (!(applies || selects || is_neighbour(f, term)) || !has_shape(f->pass, &term->form))
        return NULL;
    kiln__pass_field **inputs = KILN__NEW(&f->planner->arena, kiln__pass_field *, (size_t)term->input_count);
    for (int i = 0; i < term->input_count; i++) {
        kiln__term *input = term->inputs[i];
        if (kiln__access_of(term, i) == KILN__WHOLE) {
            if (is_member(f, input))
                return NULL;
        } else if (input->form.op != KILN__SCALAR) {
            inputs[i] = term->form.op == KILN__ROLL      ? field_under_roll(f, term)
                        : input->form.op == KILN__WINDOW ? field_under(f, input)
                                                         : field_of(f, input);
            if (!inputs[i])
                return NULL;
        }
    }
    f->pass->work += work_of(term);
    note_maths(f, term->form.fn);
    return add_field(
        f, (kiln__pass_field){KILN__STEP, term, .input_count = term->input_count, .inputs = inputs});
}

static kiln__pass_field *field_of(finder *f, kiln__term *term) {
    for (int i = 0; i < f->pass->field_count; i++)
        if (f->pass->fields[i]->term == term)
            return f->pass->fields[i];
    return needs_pass(f, term) ? add_step(f, term)
                               : add_field(f, (kiln__pass_field){KILN__SOURCE, .term = term});
}

static kiln__pass *find_pass(kiln__planner *planner, int count, kiln__stage *const *stages,
                             bool takes_rolls) {
    finder f = {planner,          KILN__NEW(&planner->arena, kiln__pass, 1),
                stages[0]->index, stages[count - 1]->index,
                takes_rolls,      NULL};
    planner->mark += 2; /* past both of the marks that stages.c leaves */
    for (int s = 0; s < count; s++) {
        if (stages[s]->kind != KILN__APPLY)
            return NULL;
        f.pass->shape = &stages[0]->members[0]->form;
        for (int m = 0; m < stages[s]->member_count; m++)
            if (!field_of(&f, stages[s]->members[m]))
                return NULL;
    }
    return f.pass->window_axes && f.pass->periodic != f.pass->bounded ? f.pass : NULL;
}

/* Rolls are worth it only for several steps, and on a GPU, where a field for each small map costs nothing. */
kiln__pass *kiln__pass_new(kiln__planner *planner, int count, kiln__stage *const *stages) {
    kiln__pass *pass = find_pass(planner, count, stages, false);
    if (pass || planner->dev->traits.skeletons != KILN__GPU_SKELETONS)
        return pass;
    pass = find_pass(planner, count, stages, true);
    if (pass)
        pass->has_rolls = true;
    return pass;
}

static void assign_axes(kiln__pass *pass, bool flat) {
    const kiln__form *shape = pass->shape;
    int first = shape->rank - pass->window_axes;
    bool sweeps = pass->window_axes == 3 || (pass->window_axes == 2 && !flat);
    pass->axes[KILN__SWEEP] = sweeps ? first : -1;
    pass->axes[KILN__DOWN] = pass->window_axes - sweeps == 2 ? shape->rank - 2 : -1;
    pass->axes[KILN__ACROSS] = shape->rank - 1;
    for (int role = 0; role < KILN__ROLES; role++)
        pass->extents[role] = pass->axes[role] < 0 ? 1 : shape->dims[pass->axes[role]];
    pass->batch = sweeps ? kiln__extent(shape, 0, first) : 1;
    if (!sweeps)
        pass->extents[KILN__SWEEP] = kiln__extent(shape, 0, first);
}

static int radius_read(const kiln__pass_field *field, int input, int role) {
    return kiln__reads_window(field, input) ? field->inputs[input]->radius[role] : 0;
}

static void follow_inputs(kiln__pass *pass, kiln__pass_field *field) {
    for (int role = 0; role < KILN__ROLES; role++) {
        int axis = pass->axes[role];
        field->radius[role] = field->window && axis >= 0 ? field->window->form.order[axis] / 2 : 0;
        pass->radius[role] = most(pass->radius[role], field->radius[role]);
    }
    for (int i = 0; i < field->input_count; i++)
        if (field->inputs[i])
            field->lag = most(field->lag, field->inputs[i]->lag + radius_read(field, i, KILN__SWEEP));
    field->depth = 1;
    pass->lag = most(pass->lag, field->lag);
}

static void make_demands(kiln__pass *pass, const kiln__pass_field *field) {
    for (int i = 0; i < field->input_count; i++) {
        kiln__pass_field *input = field->inputs[i];
        if (!input)
            continue;
        input->depth = most(input->depth, field->lag - input->lag + radius_read(field, i, KILN__SWEEP) + 1);
        for (int role = 0; role < KILN__ROLES; role++) {
            input->reach[role] = most(input->reach[role], field->reach[role] + radius_read(field, i, role));
            pass->reach[role] = most(pass->reach[role], input->reach[role]);
        }
    }
}

void kiln__pass_lay_out(kiln__pass *pass, bool flat) {
    assign_axes(pass, flat);
    for (int i = 0; i < pass->field_count; i++)
        follow_inputs(pass, pass->fields[i]);
    for (int i = pass->field_count - 1; i >= 0; i--)
        make_demands(pass, pass->fields[i]);
}
