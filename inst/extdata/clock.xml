<?xml version="1.0" encoding="UTF-8"?>
<!-- Goodwin's negative feedback loop, written for warpbio. Time is in hours. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="clock" name="A gene that represses itself">
    <listOfCompartments>
      <compartment id="cell" spatialDimensions="3" size="1e-12" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="mRNA" compartment="cell" initialConcentration="0.1"
               hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="protein" compartment="cell" initialConcentration="0.2"
               hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="repressor" compartment="cell" initialConcentration="1.5"
               hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="synthesis" name="Rate of unrepressed transcription" value="1" constant="true"/>
      <parameter id="hill" name="Hill coefficient of the repression" value="12" constant="true"/>
      <parameter id="decay" name="Rate constant of every decay" value="0.15" constant="true"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="transcription" reversible="false">
        <listOfProducts>
          <speciesReference species="mRNA" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <listOfModifiers>
          <modifierSpeciesReference species="repressor"/>
        </listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply><times/><ci>cell</ci><ci>synthesis</ci></apply>
              <apply><plus/><cn>1</cn><apply><power/><ci>repressor</ci><ci>hill</ci></apply></apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="translation" reversible="false">
        <listOfProducts>
          <speciesReference species="protein" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <listOfModifiers>
          <modifierSpeciesReference species="mRNA"/>
        </listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>k</ci><ci>mRNA</ci></apply>
          </math>
          <listOfLocalParameters>
            <localParameter id="k" value="0.15"/>
          </listOfLocalParameters>
        </kineticLaw>
      </reaction>
      <reaction id="activation" reversible="false">
        <listOfProducts>
          <speciesReference species="repressor" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <listOfModifiers>
          <modifierSpeciesReference species="protein"/>
        </listOfModifiers>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>k</ci><ci>protein</ci></apply>
          </math>
          <listOfLocalParameters>
            <localParameter id="k" value="0.15"/>
          </listOfLocalParameters>
        </kineticLaw>
      </reaction>
      <reaction id="mRNA_decay" reversible="false">
        <listOfReactants>
          <speciesReference species="mRNA" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>decay</ci><ci>mRNA</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="protein_decay" reversible="false">
        <listOfReactants>
          <speciesReference species="protein" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>decay</ci><ci>protein</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="repressor_decay" reversible="false">
        <listOfReactants>
          <speciesReference species="repressor" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>decay</ci><ci>repressor</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
