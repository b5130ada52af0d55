/* The files and the options that users give the examples. */
#include "examples.h"

static void write_text(const char *text) { support_write_file(".", "in", text); }

void tables_read_as_people_save_them(void **state) {
    (void)state;
    enter_new_folder();
    static const char *const forms[] = {
        "1.5,-2\n3,4e1\n",
        "\357\273\2771.5,-2\r\n3,40",
        "1.5 -2\r3 40\r",
        "  1.5 \t -2  \n\n\t+3\t40.\t\n",
        "# points\n% 2 of them\n1.5 , -2\n  # the last\n3, 40\n",
        "1.5\t\t-2\n3\t40\n",
        "1.5\t-2\n3 40\n",
        "\tx\ty\tkind\n0\t1.5\t-2\toak\n1\t3\t40\tred ash\n",
        "1.5,#ff0000,a;b\tc,-2\n3,#00ff00,d,40\n",
        "sep=;\nx;y\n1,5;-2\n3;40,0\n",
        "Some points,\n,\nx (m),y (m)\n1.5,-2,,\n,,,\n3,40,,\n",
        "\"x\",\"y\"\n\"1.5\",\"-2\"\n\"3\",\"40\"\n",
        ",x,y\n0,1.5,-2\n1,3,40\n",
        "\"\",\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",3,40\n",
        "name,x,y,kind\n\"a; b, \"\"c\"\" #1\",1.5,-2,caf\xE9\nd e,3,40,other\n",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        write_text(forms[i]);
        run_example("kmeans in --clusters 1");
        assert_contains(printed(), " 2 points at 2.25 19\n");
    }
}

void doubtful_tables_are_refused(void **state) {
    (void)state;
    enter_new_folder();
    static const char *const faults[][2] = {
        {"", "in: it is empty"},
        {"x,y\n", "in has no numbers"},
        {"1,2\n3\n", "in:2: there are 1 fields, and line 1 has 2"},
        {"1,2,3\r\n4,,6\r\n", "in:2: field 2 is \"\""},
        {"1,2\n3,nan\n", "in:2: field 2 is \"nan\""},
        {"1,2\n3,1e999\n", "in:2: field 2 is \"1e999\""},
        {"1x,2\n3,4\n", "in:1: field 1 is \"1x\""},
        {"NA,2\n3,4\n", "in:1: field 1 is not a number, but on line 2 it is"},
        {"x,y\n,2\n3,4\n", "in:2: field 1 is \"\""},
        {"1,2\n#DIV/0!,4\n", "in:2: field 1 is \"#DIV/0!\""},
        {"\"1,234\",2\n", "decimal point and no commas"},
        {"1,5\t2\t3\n", "decimal point and no commas"},
        {"1.234;2\n3,5;4\n", "both points and commas"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        write_text(faults[i][0]);
        assert_refuses(1, faults[i][1], "kmeans in --clusters 1");
    }
    support_write_bytes(".", "in",
                        "\xFF\xFE"
                        "1\0,\0"
                        "2\0",
                        8);
    assert_refuses(1, "in is not UTF-8", "kmeans in");
    assert_refuses(1, "cannot read absent: No such file", "kmeans absent");
    write_text("1,2\n");
    assert_refuses(1, "too few for 7 clusters", "kmeans in");
    assert_refuses(1, "a sphere needs 8 numbers", "ray_tracer in");
}

void edge_lists_are_checked(void **state) {
    (void)state;
    enter_new_folder();
    static const char *const forms[] = {"7 0 1.5 cites\n", "Type,time,Target,Source\nDirected,1.5,0,7\n",
                                        ",a,b\n0,7,0\n"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        write_text(forms[i]);
        run_example("pagerank in");
        assert_near(printed_number("page 7:"), 1 / 2.85, 1e-6);
    }
    static const char *const faults[][2] = {
        {"1 2\n\n2 3.5\n", "in:3: 3.5 is not a whole number"}, {"-1 2\n", "in:1: -1 is not a whole number"},
        {"9007199254740993 2\n", "to 9007199254740991"},       {"1\n2\n", "a line needs two page numbers"},
        {"ann,bob,1,2\n", "a line needs two page numbers"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        write_text(faults[i][0]);
        assert_refuses(1, faults[i][1], "pagerank in");
    }
}

#define BANNER "%%MatrixMarket matrix coordinate "

void matrices_are_checked(void **state) {
    (void)state;
    enter_new_folder();
    static const char *const forms[] = {
        BANNER "real general\n2 2 4\n1 1 2\n1 2 -1\n2 1 -1\n2 2 3\n",
        "\xEF\xBB\xBF" BANNER "Integer Symmetric\r\n%\r\n\r\n 2  2  3\r\n1 1 2\r\n2 1 -1\r\n2 2 3",
        BANNER "real symmetric\n2 2 4\n1 1 1.5\n1 2 -1\n2 2 3\n1 1 .5\n",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        write_text(forms[i]);
        run_example("conjugate_gradients in --save x.npy");
        const double *x = saved("x.npy", 2 * sizeof *x);
        assert_near(x[0], 0.8, 1e-12);
        assert_near(x[1], 0.6, 1e-12);
    }
    static const char *const faults[][2] = {
        {"1 1 1\n1 1 1\n", "not a Matrix Market file"},
        {BANNER "pattern general\n1 1 1\n1 1\n", "\"matrix coordinate pattern general\""},
        {"%%MatrixMarket matrix array real general\n1 1\n1\n", "\"matrix array real general\""},
        {BANNER "real general\n1 2 1\n1 1 1\n", "square"},
        {BANNER "real general\n2 2 2\n1 1 1\n", "promises 2 entries, and has 1"},
        {BANNER "real general\n2 2 2\n0 0 1\n1 1 1\n", "in:3: 0 is not a whole number from 1 to 2"},
        {BANNER "real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "in:4: a symmetric file lists one side"},
        {BANNER "real general\n2 2 2\n1 1 1\n2 1 1\n", "not positive definite"},
        {BANNER "real general\n2 2 4\n1 1 1\n2 2 2\n1 2 5\n2 1 -7\n", "no convergence"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        write_text(faults[i][0]);
        assert_refuses(1, faults[i][1], "conjugate_gradients in --steps 50");
    }
}

void options_and_outputs_are_checked(void **state) {
    (void)state;
    enter_new_folder();
    run_example("mandelbrot --help");
    assert_contains(printed(), "pixels across (1600)");
    assert_refuses(2, "--width needs a whole number from 1", "mandelbrot --width 0");
    assert_refuses(2, "--span needs a number above 0, not \"1,5\"", "mandelbrot --span 1,5");
    assert_refuses(2, "usage: mandelbrot [--width N]", "mandelbrot --colour red");
    assert_refuses(2, "unexpected argument \"800\"", "mandelbrot 800");
    assert_refuses(2, "PICTURE is missing", "canny");
    assert_refuses(1, "cannot write absent/m.png: No such file",
                   "mandelbrot --width 9 --height 9 --out absent/m.png");
    write_text("This is some text.");
    assert_refuses(1, "cannot read in: Not a PNG file", "canny in");
}
