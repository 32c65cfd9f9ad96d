// The peer of bench/sbml.R: CVODE's BDF method on warpbio's generated right-hand side and Jacobian,
// in scalars. bench/sbml.R puts the struct Generated before this text.
#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunlinsol/sunlinsol_klu.h>
#include <sunmatrix/sunmatrix_dense.h>
#include <sunmatrix/sunmatrix_sparse.h>

#include <algorithm>
#include <vector>

namespace {

using warpbio::ode::Generated;
const Generated kModel{};

struct Problem {
  const int *rows, *columns;  // of the Jacobian's entries, which are sorted by row
  std::vector<double> constants;
  std::vector<double> entries;
};

int rates(double t, N_Vector y, N_Vector slope, void* data) {
  Generated::rates(t, NV_DATA_S(y), static_cast<Problem*>(data)->constants.data(),
                   NV_DATA_S(slope));
  return 0;
}

int jacobian(double t, N_Vector y, N_Vector, SUNMatrix matrix, void* data, N_Vector, N_Vector,
             N_Vector) {
  Problem& p = *static_cast<Problem*>(data);
  Generated::jacobian(t, NV_DATA_S(y), p.constants.data(), p.entries.data());
  if (SUNMatGetID(matrix) == SUNMATRIX_DENSE) {
    for (int k = 0; k < kModel.nonzeros; ++k) {
      SM_ELEMENT_D(matrix, p.rows[k], p.columns[k]) = p.entries[k];
    }
    return 0;
  }
  std::copy_n(p.entries.begin(), +kModel.nonzeros, SM_DATA_S(matrix));
  std::copy_n(p.columns, +kModel.nonzeros, SM_INDEXVALS_S(matrix));
  for (int row = 0; row <= kModel.states; ++row) {
    SM_INDEXPTRS_S(matrix)[row] = std::lower_bound(p.rows, p.rows + kModel.nonzeros, row) - p.rows;
  }
  return 0;
}

}  // namespace

// `sizes` is the number of sets, times and Jacobian entries, then whether to use KLU. `given` has a
// column of inputs for each set, and `values` is time x output x set. One solver serves all sets.
extern "C" void cvode_sweep(const int* sizes, const double* given, const double* times,
                            const double* tolerances, const int* rows, const int* columns,
                            double* values, int* failures) {
  const int sets = sizes[0], time_count = sizes[1], n = kModel.states;
  const bool sparse = sizes[3];
  *failures = sizes[2] == kModel.nonzeros && kModel.switches + kModel.events == 0 ? 0 : sets;
  if (*failures > 0) return;
  Problem p{rows, columns, std::vector<double>(kModel.constants),
            std::vector<double>(kModel.nonzeros + 1)};
  SUNContext context;
  SUNContext_Create(SUN_COMM_NULL, &context);
  N_Vector y = N_VNew_Serial(n, context), atol = N_VClone(y);
  N_VConst(0, y);
  SUNMatrix matrix = sparse ? SUNSparseMatrix(n, n, kModel.nonzeros + n, CSR_MAT, context)
                            : SUNDenseMatrix(n, n, context);
  SUNLinearSolver linear = (sparse ? SUNLinSol_KLU : SUNLinSol_Dense)(y, matrix, context);
  void* solver = CVodeCreate(CV_BDF, context);
  CVodeInit(solver, rates, times[0], y);
  CVodeSetUserData(solver, &p);
  CVodeSetLinearSolver(solver, linear, matrix);
  CVodeSetJacFn(solver, jacobian);
  CVodeSetMaxNumSteps(solver, 1000000);

  double* c = p.constants.data();
  std::vector<double> start(kModel.inputs), outputs(kModel.outputs);
  for (int set = 0; set < sets; ++set) {
    Generated::initialise(times[0], given + set * kModel.inputs, start.data());
    std::copy_n(start.begin(), +kModel.parameters, c);
    std::copy_n(start.begin() + kModel.parameters, n, NV_DATA_S(y));
    Generated::prepare(c, c + kModel.parameters);
    Generated::tolerance_scales(times[0], NV_DATA_S(y), c, NV_DATA_S(atol));
    N_VScale(tolerances[1], atol, atol);
    CVodeReInit(solver, times[0], y);
    CVodeSVtolerances(solver, tolerances[0], atol);
    for (int i = 0; i < time_count; ++i) {
      double t = times[0];
      if (i > 0 && CVode(solver, times[i], y, &t, CV_NORMAL) < 0) ++*failures;
      Generated::observe(t, NV_DATA_S(y), c, outputs.data());
      for (int j = 0; j < kModel.outputs; ++j) {
        values[(set * kModel.outputs + j) * time_count + i] = outputs[j];
      }
    }
  }
  CVodeFree(&solver);
  SUNLinSolFree(linear);
  SUNMatDestroy(matrix);
  N_VDestroy(atol);
  N_VDestroy(y);
  SUNContext_Free(&context);
}
