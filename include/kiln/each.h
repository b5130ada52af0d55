/* Counts a macro's arguments, and applies a macro to each, for up to 64. Part of kiln.h. */
#ifndef KILN_EACH_H
#define KILN_EACH_H

#define KILN__JOIN_(a, b) a##b
#define KILN__JOIN(a, b) KILN__JOIN_(a, b)
#define KILN__PICK(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, _18, _19,     \
                   _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, _32, _33, _34, _35, _36, _37, \
                   _38, _39, _40, _41, _42, _43, _44, _45, _46, _47, _48, _49, _50, _51, _52, _53, _54, _55, \
                   _56, _57, _58, _59, _60, _61, _62, _63, _64, picked, ...)                                 \
    picked
#define KILN__COUNT(...)                                                                                     \
    KILN__PICK(__VA_ARGS__, 64, 63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53, 52, 51, 50, 49, 48, 47, 46, 45,  \
               44, 43, 42, 41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22,   \
               21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define KILN__ONE_OR_MANY(...)                                                                               \
    KILN__PICK(__VA_ARGS__, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY,    \
               MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY,     \
               MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY,     \
               MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY, MANY,     \
               MANY, MANY, MANY, MANY, MANY, ONE, 0)

#define KILN__EACH(f, ...) KILN__JOIN(KILN__EACH_, KILN__COUNT(__VA_ARGS__))(f, __VA_ARGS__)
#define KILN__EACH_1(f, a) f(a)
#define KILN__EACH_2(f, a, ...) f(a), KILN__EACH_1(f, __VA_ARGS__)
#define KILN__EACH_3(f, a, ...) f(a), KILN__EACH_2(f, __VA_ARGS__)
#define KILN__EACH_4(f, a, ...) f(a), KILN__EACH_3(f, __VA_ARGS__)
#define KILN__EACH_5(f, a, ...) f(a), KILN__EACH_4(f, __VA_ARGS__)
#define KILN__EACH_6(f, a, ...) f(a), KILN__EACH_5(f, __VA_ARGS__)
#define KILN__EACH_7(f, a, ...) f(a), KILN__EACH_6(f, __VA_ARGS__)
#define KILN__EACH_8(f, a, ...) f(a), KILN__EACH_7(f, __VA_ARGS__)
#define KILN__EACH_9(f, a, ...) f(a), KILN__EACH_8(f, __VA_ARGS__)
#define KILN__EACH_10(f, a, ...) f(a), KILN__EACH_9(f, __VA_ARGS__)
#define KILN__EACH_11(f, a, ...) f(a), KILN__EACH_10(f, __VA_ARGS__)
#define KILN__EACH_12(f, a, ...) f(a), KILN__EACH_11(f, __VA_ARGS__)
#define KILN__EACH_13(f, a, ...) f(a), KILN__EACH_12(f, __VA_ARGS__)
#define KILN__EACH_14(f, a, ...) f(a), KILN__EACH_13(f, __VA_ARGS__)
#define KILN__EACH_15(f, a, ...) f(a), KILN__EACH_14(f, __VA_ARGS__)
#define KILN__EACH_16(f, a, ...) f(a), KILN__EACH_15(f, __VA_ARGS__)
#define KILN__EACH_17(f, a, ...) f(a), KILN__EACH_16(f, __VA_ARGS__)
#define KILN__EACH_18(f, a, ...) f(a), KILN__EACH_17(f, __VA_ARGS__)
#define KILN__EACH_19(f, a, ...) f(a), KILN__EACH_18(f, __VA_ARGS__)
#define KILN__EACH_20(f, a, ...) f(a), KILN__EACH_19(f, __VA_ARGS__)
#define KILN__EACH_21(f, a, ...) f(a), KILN__EACH_20(f, __VA_ARGS__)
#define KILN__EACH_22(f, a, ...) f(a), KILN__EACH_21(f, __VA_ARGS__)
#define KILN__EACH_23(f, a, ...) f(a), KILN__EACH_22(f, __VA_ARGS__)
#define KILN__EACH_24(f, a, ...) f(a), KILN__EACH_23(f, __VA_ARGS__)
#define KILN__EACH_25(f, a, ...) f(a), KILN__EACH_24(f, __VA_ARGS__)
#define KILN__EACH_26(f, a, ...) f(a), KILN__EACH_25(f, __VA_ARGS__)
#define KILN__EACH_27(f, a, ...) f(a), KILN__EACH_26(f, __VA_ARGS__)
#define KILN__EACH_28(f, a, ...) f(a), KILN__EACH_27(f, __VA_ARGS__)
#define KILN__EACH_29(f, a, ...) f(a), KILN__EACH_28(f, __VA_ARGS__)
#define KILN__EACH_30(f, a, ...) f(a), KILN__EACH_29(f, __VA_ARGS__)
#define KILN__EACH_31(f, a, ...) f(a), KILN__EACH_30(f, __VA_ARGS__)
#define KILN__EACH_32(f, a, ...) f(a), KILN__EACH_31(f, __VA_ARGS__)
#define KILN__EACH_33(f, a, ...) f(a), KILN__EACH_32(f, __VA_ARGS__)
#define KILN__EACH_34(f, a, ...) f(a), KILN__EACH_33(f, __VA_ARGS__)
#define KILN__EACH_35(f, a, ...) f(a), KILN__EACH_34(f, __VA_ARGS__)
#define KILN__EACH_36(f, a, ...) f(a), KILN__EACH_35(f, __VA_ARGS__)
#define KILN__EACH_37(f, a, ...) f(a), KILN__EACH_36(f, __VA_ARGS__)
#define KILN__EACH_38(f, a, ...) f(a), KILN__EACH_37(f, __VA_ARGS__)
#define KILN__EACH_39(f, a, ...) f(a), KILN__EACH_38(f, __VA_ARGS__)
#define KILN__EACH_40(f, a, ...) f(a), KILN__EACH_39(f, __VA_ARGS__)
#define KILN__EACH_41(f, a, ...) f(a), KILN__EACH_40(f, __VA_ARGS__)
#define KILN__EACH_42(f, a, ...) f(a), KILN__EACH_41(f, __VA_ARGS__)
#define KILN__EACH_43(f, a, ...) f(a), KILN__EACH_42(f, __VA_ARGS__)
#define KILN__EACH_44(f, a, ...) f(a), KILN__EACH_43(f, __VA_ARGS__)
#define KILN__EACH_45(f, a, ...) f(a), KILN__EACH_44(f, __VA_ARGS__)
#define KILN__EACH_46(f, a, ...) f(a), KILN__EACH_45(f, __VA_ARGS__)
#define KILN__EACH_47(f, a, ...) f(a), KILN__EACH_46(f, __VA_ARGS__)
#define KILN__EACH_48(f, a, ...) f(a), KILN__EACH_47(f, __VA_ARGS__)
#define KILN__EACH_49(f, a, ...) f(a), KILN__EACH_48(f, __VA_ARGS__)
#define KILN__EACH_50(f, a, ...) f(a), KILN__EACH_49(f, __VA_ARGS__)
#define KILN__EACH_51(f, a, ...) f(a), KILN__EACH_50(f, __VA_ARGS__)
#define KILN__EACH_52(f, a, ...) f(a), KILN__EACH_51(f, __VA_ARGS__)
#define KILN__EACH_53(f, a, ...) f(a), KILN__EACH_52(f, __VA_ARGS__)
#define KILN__EACH_54(f, a, ...) f(a), KILN__EACH_53(f, __VA_ARGS__)
#define KILN__EACH_55(f, a, ...) f(a), KILN__EACH_54(f, __VA_ARGS__)
#define KILN__EACH_56(f, a, ...) f(a), KILN__EACH_55(f, __VA_ARGS__)
#define KILN__EACH_57(f, a, ...) f(a), KILN__EACH_56(f, __VA_ARGS__)
#define KILN__EACH_58(f, a, ...) f(a), KILN__EACH_57(f, __VA_ARGS__)
#define KILN__EACH_59(f, a, ...) f(a), KILN__EACH_58(f, __VA_ARGS__)
#define KILN__EACH_60(f, a, ...) f(a), KILN__EACH_59(f, __VA_ARGS__)
#define KILN__EACH_61(f, a, ...) f(a), KILN__EACH_60(f, __VA_ARGS__)
#define KILN__EACH_62(f, a, ...) f(a), KILN__EACH_61(f, __VA_ARGS__)
#define KILN__EACH_63(f, a, ...) f(a), KILN__EACH_62(f, __VA_ARGS__)
#define KILN__EACH_64(f, a, ...) f(a), KILN__EACH_63(f, __VA_ARGS__)

#endif
