/* A plan as text or as Graphviz: its stages, what each fuses, the bytes that it moves, and why it ends. */
#include "array/plan/plan.h"

#include <inttypes.h>

static const char *const op_names[] = {[KILN__POSITION] = "index",  [KILN__APPLY] = "map",
                                       [KILN__FIELD] = "field",     [KILN__WINDOW] = "window",
                                       [KILN__RESHAPE] = "reshape", [KILN__BROADCAST] = "broadcast",
                                       [KILN__PERMUTE] = "permute", [KILN__SLICE] = "slice",
                                       [KILN__ROLL] = "roll",       [KILN__CONCATENATE] = "concatenate",
                                       [KILN__GATHER] = "gather",   [KILN__FOLD] = "fold",
                                       [KILN__SCAN] = "scan",       [KILN__SEGMENTS] = "segmented fold",
                                       [KILN__SCATTER] = "scatter", [KILN__COMPACT] = "filter",
                                       [KILN__SORT] = "sort"};

static const char *name_of(const kiln__form *form) {
    if (form->op != KILN__SEGMENTS || form->mode == KILN__SEGMENTS_FOLD)
        return op_names[form->op];
    return form->mode == KILN__SEGMENTS_EXPAND ? "expand" : "segmented scan";
}

const char *kiln__stage_name(const kiln__stage *stage) {
    if (stage->kind == KILN__SEGMENTS)
        return name_of(&stage->operands[0]->form);
    return stage->pass ? "stencil" : op_names[stage->kind];
}

static void list_operations(kiln__planner *planner, kiln__term *term, kiln__text *out) {
    if (term->mark == planner->mark)
        return;
    term->mark = planner->mark;
    for (int i = 0; i < term->input_count; i++)
        if (!kiln__term_is_apart(term->inputs[i]) || term->inputs[i]->stage == term->stage)
            list_operations(planner, term->inputs[i], out);
    if (!op_names[term->form.op])
        return;
    const char *detail = term->form.fn      ? term->form.fn->label
                         : term->form.field ? term->form.field->name
                                            : NULL;
    kiln__text_printf(out, "  fuses   %s%s%s\n", name_of(&term->form), detail ? ": " : "",
                      detail ? detail : "");
}

static kiln__term *product_of(const kiln__stage *stage, int i) {
    return i < stage->operand_count ? stage->operands[i] : stage->members[i - stage->operand_count];
}

kiln__traffic kiln__stage_traffic(const kiln__stage *stage) {
    kiln__traffic traffic = {0, 0};
    for (int i = 0; i < stage->read_count; i++)
        traffic.read += kiln__term_bytes(stage->reads[i].term);
    for (int i = 0; i < stage->operand_count + stage->member_count; i++)
        traffic.written += product_of(stage, i)->store ? kiln__term_bytes(product_of(stage, i)) : 0;
    return traffic;
}

static void describe_stage(kiln__planner *planner, const kiln__stage *stage, kiln__text *out) {
    int products = stage->operand_count + stage->member_count;
    kiln__traffic traffic = kiln__stage_traffic(stage);
    kiln__text_printf(out, "kernel %d%s: %s over %" PRId64 " elements, reads %zu bytes, writes %zu bytes\n",
                      stage->index + 1, stage->shares_launch ? ", row by row" : "", kiln__stage_name(stage),
                      stage->size, traffic.read, traffic.written);

    for (int i = 0; i < stage->read_count; i++) {
        const kiln__term *term = stage->reads[i].term;
        kiln__text_printf(out, "  reads   a%d %s\n", term->id, kiln__form_label(&term->form).text);
    }
    planner->mark++;
    for (int i = 0; i < products; i++)
        list_operations(planner, product_of(stage, i), out);
    for (int i = 0; i < products; i++) {
        const kiln__term *term = product_of(stage, i);
        if (term->store)
            kiln__text_printf(out, "  writes  a%d %s%s, because %s\n", term->id,
                              kiln__form_label(&term->form).text, term->store->overwrites ? " in place" : "",
                              term->cut);
    }
}

static void add_quoted(kiln__text *out, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || *text == '\n')
            kiln__text_add(out, "\\");
        kiln__text_append(out, *text == '\n' ? "l" : text, 1);
    }
}

/* Draws the launch that begins with stage `first`, and returns the stage after it. */
static int draw_launch(kiln__planner *planner, int first, kiln__text *out) {
    int index = planner->stages[first]->index, s = first;
    kiln__text description = {0};
    for (; s < planner->stage_count && planner->stages[s]->index == index; s++) {
        const kiln__stage *stage = planner->stages[s];
        describe_stage(planner, stage, &description);
        for (int i = 0; i < stage->read_count; i++)
            kiln__text_printf(out, "  a%d -> k%d;\n", stage->reads[i].term->id, index + 1);
    }
    out->failed |= description.failed;
    kiln__text_printf(out, "  k%d [shape=box, label=\"", index + 1);
    add_quoted(out, kiln__text_string(&description));
    kiln__text_add(out, "\"];\n");
    kiln__text_free(&description);
    return s;
}

static void draw_array(const kiln__term *term, kiln__text *out) {
    kiln__text_printf(out, "  a%d [label=\"a%d ", term->id, term->id);
    add_quoted(out, kiln__form_label(&term->form).text);
    kiln__text_add(out, "\"];\n");
    if (term->stage)
        kiln__text_printf(out, "  k%d -> a%d;\n", term->stage->index + 1, term->id);
}

void kiln__plan_explain(kiln__planner *planner, kiln_format format, kiln__text *out) {
    if (format == KILN_TEXT) {
        for (int s = 0; s < planner->stage_count; s++)
            describe_stage(planner, planner->stages[s], out);
        if (planner->stage_count == 0)
            kiln__text_add(out, "no kernels: everything is evaluated\n");
        return;
    }
    kiln__text_add(out, "digraph plan {\n  node [fontname=monospace];\n");
    for (int s = 0; s < planner->stage_count;)
        s = draw_launch(planner, s, out);
    for (int i = 0; i < planner->term_count; i++)
        if (planner->terms[i]->store || planner->terms[i]->form.op == KILN__STORED)
            draw_array(planner->terms[i], out);
    kiln__text_add(out, "}\n");
}
