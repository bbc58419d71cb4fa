//go:build !purego && !race

#include "textflag.h"

// COMBINE sets each word of dst to OP of it and the word of src, eight at a time. The last eight are
// read first and written last, so they may overlap the others. It needs at least eight.
#define COMBINE(OP) \
	CMPB    ·hasAVX2(SB), $0     \
	JEQ     plain                \
	MOVQ    src_len+32(FP), CX   \
	SUBQ    $8, CX               \
	JLT     plain                \
	MOVQ    dst_base+0(FP), DI   \
	MOVQ    src_base+24(FP), SI  \
	VMOVDQU (SI)(CX*8), Y2       \
	VMOVDQU 32(SI)(CX*8), Y3     \
	OP      (DI)(CX*8), Y2, Y2   \
	OP      32(DI)(CX*8), Y3, Y3 \
	LEAQ    (DI)(CX*8), CX       \
eight:                           \
	VMOVDQU (SI), Y0             \
	VMOVDQU 32(SI), Y1           \
	OP      (DI), Y0, Y0         \
	OP      32(DI), Y1, Y1       \
	VMOVDQU Y0, (DI)             \
	VMOVDQU Y1, 32(DI)           \
	ADDQ    $64, SI              \
	ADDQ    $64, DI              \
	CMPQ    DI, CX               \
	JCS     eight                \
	VMOVDQU Y2, (CX)             \
	VMOVDQU Y3, 32(CX)           \
	VZEROUPPER                   \
	RET

TEXT ·and(SB), NOSPLIT, $0-48
	COMBINE(VPAND)

plain:
	JMP ·plainAnd(SB)

TEXT ·andNot(SB), NOSPLIT, $0-48
	COMBINE(VPANDN)

plain:
	JMP ·plainAndNot(SB)

TEXT ·or(SB), NOSPLIT, $0-48
	COMBINE(VPOR)

plain:
	JMP ·plainOr(SB)

TEXT ·count(SB), NOSPLIT, $0-32
	CMPB ·hasAVX2(SB), $0
	JEQ  plain
	MOVQ words_base+0(FP), SI
	MOVQ words_len+8(FP), CX
	XORL AX, AX
	SUBQ $4, CX
	JLT  rest

four:
	POPCNTQ (SI), R8
	POPCNTQ 8(SI), R9
	POPCNTQ 16(SI), R10
	POPCNTQ 24(SI), R11
	ADDQ    R8, R9
	ADDQ    R10, R11
	ADDQ    R9, R11
	ADDQ    R11, AX
	ADDQ    $32, SI
	SUBQ    $4, CX
	JGE     four

rest:
	ADDQ $4, CX
	JEQ  done

one:
	POPCNTQ -8(SI)(CX*8), R8
	ADDQ    R8, AX
	DECQ    CX
	JNE     one

done:
	MOVQ AX, ret+24(FP)
	RET

plain:
	JMP ·plainCount(SB)

#define POPCNT_OSXSAVE_AVX (1<<23 | 1<<27 | 1<<28)
#define XMM_YMM_STATE 6

TEXT ·detectAVX2(SB), NOSPLIT, $0-1
	MOVB $0, ret+0(FP)
	XORL AX, AX
	CPUID
	CMPL AX, $7 // the highest leaf
	JCS  done
	MOVL $1, AX
	CPUID
	NOTL CX
	ANDL $POPCNT_OSXSAVE_AVX, CX
	JNE  done
	XGETBV      // of register 0, as CX is now
	NOTL AX
	ANDL $XMM_YMM_STATE, AX
	JNE  done
	MOVL $7, AX
	CPUID
	BTL  $5, BX // AVX2
	SETCS ret+0(FP)

done:
	RET
